"""Reads the JSON of NIST's ACVP.

A vector set has groups of tests, and a group holds the lengths that its tests share. One file may
have both inputs and answers, as internalProjection.json has. Or prompt.json has the inputs, and
expectedResults.json the answers under the same `tcId`.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dfc.compiler.errors import DfcError, Span, printable
from dfc.storage.files import read_stored
from dfc.vectors.names import LENGTHS, SECTOR_NUMBERS, role_of
from dfc.vectors.records import Field, MonteCarlo, Record

Json = Mapping[str, Any]

_PAIR = ("prompt.json", "expectedResults.json")
_TEST_NUMBER = re.compile(r'"tcId"\s*:\s*"?([0-9]{1,18})|\n')
_ANSWERS = {"decrypt": {"pt", "testPassed"}, "ver": {"testPassed"}}
_OTHER_ANSWERS = {"ct", "md", "mac", "tag"}


@dataclass(frozen=True, slots=True)
class VectorSet:
    path: Path
    body: Json
    lines: Mapping[str, int]  # by `tcId`

    def tests(self) -> Iterator[tuple[Json, Json]]:
        for group in _objects(self.body, "testGroups", self.path):
            for test in _objects(group, "tests", self.path):
                yield group, test

    def span(self, test: Json) -> Span:
        return Span(str(self.path), self.lines.get(_number(test), 1), 1)

    @property
    def is_answers(self) -> bool:
        return all(group.keys() <= {"tgId", "tests"} for group, _ in self.tests())

    def is_answered_by(self, other: "VectorSet") -> bool:
        names = self.body.keys() & other.body.keys() & {"vsId", "algorithm"}
        return other.is_answers and all(self.body[name] == other.body[name] for name in names)


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*(?:\[\s*)?\{", text)) or '"testGroups"' in text


def vector_sets(path: Path, text: str) -> list[VectorSet]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        span = Span(str(path), error.lineno, error.colno)
        raise DfcError(f"this is not valid JSON: {error.msg}", span=span) from None
    except (ValueError, RecursionError):
        raise DfcError(f"{path} has a number too long, or nests too deep, to be read") from None
    lines, line = {}, 1
    for match in _TEST_NUMBER.finditer(text):
        if match[1]:
            lines[match[1]] = line
        line += match[0].count("\n")
    # The protocol wraps a vector set in a list, after its version.
    bodies = document if isinstance(document, list) else [document]
    sets = [VectorSet(path, b, lines) for b in bodies if isinstance(b, dict) and "testGroups" in b]
    if not any(True for each in sets for _ in each.tests()):
        raise DfcError(f"{path} holds no records", hint="ACVP has its tests in `testGroups`")
    return sets


def read_acvp(given: Sequence[VectorSet]) -> Iterator[Record]:
    sets = [*given, *_other_halves(given)]
    unused = [each for each in sets if each.is_answers]
    for prompt in (each for each in sets if not each.is_answers):
        # Sample sets share their number, so answers in the same folder come first.
        fitting = sorted(
            filter(prompt.is_answered_by, unused),
            key=lambda other: other.path.parent != prompt.path.parent,
        )
        is_complete = all(_is_answered(group, test) for group, test in prompt.tests())
        answers = fitting[0] if fitting and not is_complete else None
        unused = [each for each in unused if each is not answers]
        yield from _records(prompt, answers)
    for each in unused:
        for group, test in each.tests():
            for record in _of_test(each, group, test):
                if not test.keys() & {"key", "msg", "message"}:
                    record.unusable = f"an answer with no inputs: give {_PAIR[0]} too"
                yield record


def _other_halves(given: Sequence[VectorSet]) -> Iterator[VectorSet]:
    """If one of NIST's two files is given alone, the other from beside it."""
    paths = {each.path.absolute() for each in given}
    for path in dict.fromkeys(each.path for each in given if each.path.name in _PAIR):
        other = path.with_name(_PAIR[1 - _PAIR.index(path.name)])
        if other.absolute() not in paths and other.is_file():
            yield from vector_sets(other, read_stored(other, "a vector file"))


def _records(prompt: VectorSet, answers: VectorSet | None) -> Iterator[Record]:
    by_number = {_number(test): test for _, test in answers.tests()} if answers else {}
    for group, test in prompt.tests():
        yield from _of_test(prompt, group, {**test, **by_number.pop(_number(test), {})})
    if answers:
        for test in by_number.values():
            yield Record(answers.span(test), unusable="an answer to no test of the prompt")


def _number(test: Json) -> str:
    return printable(str(test.get("tcId", "none")))[:20].removesuffix(".0")


def _is_answered(group: Json, test: Json) -> bool:
    names = _ANSWERS.get(str(group.get("direction")), _OTHER_ANSWERS)
    return "resultsArray" in test or not names.isdisjoint(test)


def _of_test(owner: VectorSet, group: Json, test: Json) -> Iterator[Record]:
    span = owner.span(test)
    record = Record(
        span,
        settings=_fields({name: v for name, v in group.items() if isinstance(v, int)}, span),
        title=printable(str(owner.body.get("algorithm", ""))).upper(),
        label=f" (tcId {_number(test)})",
        decrypts=group.get("direction") == "decrypt",
        must_fail=test.get("testPassed") is False,
        unusable=_why_unusable(group, test),
    )
    fields = _fields(test, span)
    _drop_unused(record.settings, fields, group)
    record.fields = {n: f for n, f in fields.items() if not record.take_verdict(n, f.text)}
    if not test.get("resultsArray"):
        yield record
        return
    seed = fields.get("MSG")
    size = len(seed.text) // 2 if seed and group.get("mctVersion") == "alternate" else None
    for number, result in enumerate(_objects(test, "resultsArray", owner.path)):
        own = _fields(result, span)
        if seed:
            own = {name: field for name, field in own.items() if name == "MD"}
        elif record.mode == "CFB1":
            own["PAYLOADLEN"] = Field("1", span)
        label = f" (tcId {_number(test)}, result {number})"
        yield replace(record, fields=own, label=label, monte_carlo=MonteCarlo(seed, size))
        seed = seed and own.get("MD")


def _drop_unused(settings: dict[str, Field], fields: dict[str, Field], group: Json) -> None:
    """An internal projection also lists members that play no part in its test."""
    if group.get("supportsNonceMasking") is False:
        fields.pop("SECONDKEY", None)
    if "TWEAKVALUE" in fields and "SEQUENCENUMBER" in fields:
        del fields["TWEAKVALUE" if group.get("tweakMode") == "number" else "SEQUENCENUMBER"]
    filled = {role_of(name) for name, field in fields.items() if field.text.strip("0")}
    for members in (settings, fields):
        for name in members.keys() & LENGTHS.keys():
            if members[name].text == "0" and LENGTHS[name][0] in filled:
                del members[name]


def _why_unusable(group: Json, test: Json) -> str | None:
    if not _is_answered(group, test):
        return f"no ct, pt, md, mac, tag or verdict for an answer, as {_PAIR[1]} would have"
    if "largeMsg" in test and group.get("testType") == "LDT":
        return "a large data test, which takes too long"
    if group.get("testType") == "MCT" and not test.get("resultsArray"):
        return "a Monte Carlo test with no resultsArray"
    if group.get("testType") == "CTR" and group.get("incremental") is False:
        return "a test of a counter that counts down"
    unit, payload = test.get("dataUnitLen"), test.get("payloadLen")
    if isinstance(unit, int) and isinstance(payload, int) and 0 < unit < payload:
        return "a payload of several data units"
    return None


def _fields(values: Json, span: Span) -> dict[str, Field]:
    """Text is a value, and so is a number that is a length or a sector's."""
    fields = {}
    for name, value in values.items():
        is_number = type(value) is int and name.upper() in (*LENGTHS, *SECTOR_NUMBERS)
        if is_number or isinstance(value, str):
            fields[printable(name).upper()] = Field(str(value), span)
    if "PAYLOADLEN" in fields:
        fields.pop("DATAUNITLEN", None)
    return fields


def _objects(owner: Json, name: str, path: Path) -> list[Json]:
    items = owner.get(name)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise DfcError(f"`{name}` in {path} is missing, or is not a list of objects")
    return items
