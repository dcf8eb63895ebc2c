"""Decides which fields of a section make a record, and which hold for several.

Publishers differ on blank lines, so these alone decide nothing. The fields are first cut into runs,
at every place where a record could end. By its names, each run is then the rest of the record
above, a preamble to those below, or a record of its own.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dfc.compiler.errors import Span
from dfc.vectors.names import ANSWERS, FURTHER_ANSWER, REMARK, role_of
from dfc.vectors.records import Field, Record

COUNTER, FAIL = "COUNT", "FAIL"

Fields = dict[str, Field]


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    field: Field
    gap: int  # the lines without data above it


@dataclass(slots=True)
class _Run:
    record: Record
    is_counted: bool
    inherited: Fields = field(default_factory=dict)
    has_answer: bool = False


def group(entries: Sequence[Entry], settings: Mapping[str, Field]) -> tuple[list[Record], Fields]:
    """Also gives the lengths and remarks that stand last, and so are for the sections below."""
    kept: list[_Run] = []
    shared: Fields = {}
    waiting: Fields = {}  # a preamble, unless the rest of the record above follows it

    def keep(run: _Run) -> None:
        run.inherited = _without(shared, run.record.fields)
        run.has_answer = _ends_in_answer(run.record.fields)
        kept.append(run)

    for run in _runs(entries, settings):
        own = run.record.fields
        if not run.is_counted and kept and _is_rest(waiting, own, kept[-1]):
            kept[-1].record.fields |= waiting | own
            kept[-1].has_answer |= _ends_in_answer(waiting | own)
            kept[-1].record.must_fail |= run.record.must_fail
            waiting = {}
            continue
        if waiting and _is_whole(waiting, own):
            keep(_Run(Record(_span(waiting), waiting), False))
            waiting = {}
        if not (run.is_counted or run.record.must_fail) and all(map(_may_lead, own)):
            waiting |= own
            continue
        if run.is_counted and kept and _is_preamble(kept[-1], own):
            waiting = kept.pop().record.fields | waiting
        shared, waiting = _without(shared, waiting) | waiting, {}
        keep(run)
        if len(kept) > 1 and not run.is_counted:
            run.inherited |= _key_above(kept[-2], run)
    if not all(map(REMARK.fullmatch, waiting)):
        kept.append(_Run(Record(_span(waiting), waiting), False))
        waiting = {}
    return [replace(run.record, fields=run.inherited | run.record.fields) for run in kept], waiting


def _runs(entries: Sequence[Entry], settings: Mapping[str, Field]) -> Iterator[_Run]:
    spacing = min((entry.gap for entry in entries[1:]), default=0)  # it may be double
    has_paragraphs = any(entry.gap > spacing for entry in entries[1:])
    run, paragraph = None, 0
    leading = set(settings)  # names that have stood above a counter
    for entry in entries:
        name, span = entry.name, entry.field.span
        if run and name == FAIL and not entry.field.text:
            run.record.must_fail = True
            continue
        if run and run.record.take_verdict(name, entry.field.text):
            continue
        own: Fields = run.record.fields if run else {}
        is_apart = entry.gap > spacing
        paragraph += is_apart
        leads_again = not has_paragraphs and name in leading and _is_answered(own)
        if not run or name == COUNTER or name in own or (own and is_apart) or leads_again:
            if run:
                if name == COUNTER and not run.is_counted and not _is_answered(own):
                    leading.update(own)
                yield run
            run = _Run(Record(span), name == COUNTER)
        if name != COUNTER:
            run.record.fields[name] = replace(entry.field, paragraph=paragraph)
    if run:
        yield run


def _is_rest(waiting: Fields, own: Fields, above: _Run) -> bool:
    """Whether a run, with the fields that wait above it, completes a record."""
    names, had = [*waiting, *own], above.record.fields
    if not had.keys().isdisjoint(names) or not waiting.keys().isdisjoint(own):
        return False
    if not above.has_answer:
        is_for_next = all(_may_lead(name) or name in above.inherited for name in own)
        return not is_for_next
    roles = set(map(role_of, above.inherited | had))
    fills_gaps = all(
        REMARK.fullmatch(name) or (role_of(name) and role_of(name) not in roles) for name in names
    )
    return fills_gaps and any(role_of(name) == "plaintext" or not _may_lead(name) for name in own)


def _is_preamble(run: _Run, below: Fields) -> bool:
    """Fields of any name may lead the counted records below them."""
    own = run.record.fields
    is_record = run.is_counted or run.record.must_fail or (len(own) > 1 and _is_answered(own))
    is_stray = _is_answered(own) and _is_answered(below)
    return not (is_record or is_stray or _is_whole(own, below))


def _is_whole(first: Fields, second: Fields) -> bool:
    """Whether fields are a record like the next, and not something that it lacks."""
    ours, theirs = ([role_of(name) or name for name in each] for each in (first, second))
    again = [name for name in theirs if name in ours]
    if all(map(REMARK.fullmatch, first)):
        return False
    return len(again) > 1 or "plaintext" in again or (bool(again) and again == theirs[-1:])


def _key_above(above: _Run, run: _Run) -> Fields:
    """A key, with its IV, holds for the further pairs of texts that follow it."""
    theirs, ours = above.inherited | above.record.fields, run.inherited | run.record.fields
    lacking = {name: each for name, each in theirs.items() if name not in ours}
    is_pair = len(ours) > 1 and ours.keys() <= theirs.keys()
    return lacking if is_pair and set(map(role_of, lacking)) - {"iv"} == {"key"} else {}


def _may_lead(name: str) -> bool:
    """Whether a field is known to be no answer."""
    if role := role_of(name):
        return role not in ANSWERS
    return name == "SEED" or bool(REMARK.fullmatch(name) and not FURTHER_ANSWER.fullmatch(name))


def _is_answered(names: Iterable[str]) -> bool:
    return any(role_of(name) in ANSWERS for name in names)


def _ends_in_answer(fields: Fields) -> bool:
    """An answer may have any name, if it stands last, after a plaintext."""
    if _is_answered(fields):
        return True
    return "plaintext" in map(role_of, fields) and not _may_lead(next(reversed(fields)))


def _without(shared: Fields, own: Fields) -> Fields:
    """A key replaces the shared one, under whichever name."""
    has_key = any(role_of(name) == "key" for name in own)
    return {name: each for name, each in shared.items() if not (has_key and role_of(name) == "key")}


def _span(fields: Fields) -> Span:
    return next(iter(fields.values())).span
