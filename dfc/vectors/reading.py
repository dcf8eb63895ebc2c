"""From vector files to what a program must answer. Every record is used, or counted as skipped."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dfc.compiler.errors import DfcError, Span
from dfc.compiler.ir.values import signature_text, size_of
from dfc.storage.files import read_stored
from dfc.vectors import acvp
from dfc.vectors.lines import read_lines
from dfc.vectors.matching import Answer, Subject, answer_of
from dfc.vectors.monte_carlo import Chain, chain_of
from dfc.vectors.names import REMARK, UNCHECKED
from dfc.vectors.records import NotForThisProgramError, Record


@dataclass(slots=True)
class Vectors:
    answers: list[Answer] = field(default_factory=list)
    chains: list[Chain] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # records, by reason
    notes: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.answers) + len(self.chains)


def read_vectors(paths: Sequence[Path], subject: Subject, most_blocks: int) -> Vectors:
    """`most_blocks` is the longest Monte Carlo chain that there is time for."""
    vectors, iterated = Vectors(), 0
    spare: dict[Span, str] = {}  # one paragraph may lead many records
    unused: dict[str, None] = {}
    for record in _records(paths):
        try:
            _add(vectors, record, subject, most_blocks)
        except NotForThisProgramError as reason:
            vectors.skipped[str(reason)] += 1
        else:
            iterated += sum(bool(UNCHECKED.fullmatch(name)) for name in record.fields)
            names = () if record.monte_carlo else vectors.answers[-1].unused
            unused |= {n: None for n in names if n in record.fields and record.fields[n].is_data}
            for paragraph in _spare_paragraphs(record, names):
                spare[record.fields[paragraph[0]].span] = f"no use for {', '.join(paragraph)}"
    vectors.skipped.update(spare.values())
    if paths and not vectors.count:
        reasons = "; ".join(f"{count}: {why}" for why, count in vectors.skipped.most_common(3))
        files = " or ".join(map(str, paths))
        raise DfcError(
            f"no record of {files} fits {signature_text(subject.signature)} ({reasons})",
            hint="set the sizes with -D, choose the cipher with --entry, "
            "or name the fields like the inputs and RESULT",
        )
    if iterated:
        vectors.notes.append(f"the records' `iterated` values ({iterated:,}) were not checked")
    if unused:
        vectors.notes.append(f"these fields were not used: {', '.join(unused)}")
    if cuts := [answer.unknown_bits for answer in vectors.answers if answer.unknown_bits]:
        bits = 8 * size_of(subject.signature.result)
        vectors.notes.append(
            f"in the records with a shortened tag ({len(cuts):,}), "
            f"as few as {bits - max(cuts)} of the result's {bits} bits were compared"
        )
    return vectors


def _spare_paragraphs(record: Record, unused: Sequence[str]) -> Iterator[list[str]]:
    """Values that stand apart, of which the program takes none, may be a record of their own."""
    paragraphs: dict[int, list[str]] = {}
    for name, each in record.fields.items():
        if not REMARK.fullmatch(name):
            paragraphs.setdefault(each.paragraph, []).append(name)
    spare = set(unused)
    for names in filter(spare.issuperset, paragraphs.values()):
        if len(values := [name for name in names if record.fields[name].is_data]) > 1:
            yield values


def _add(vectors: Vectors, record: Record, subject: Subject, most_blocks: int) -> None:
    if record.unusable:
        raise NotForThisProgramError(record.unusable)
    if not record.monte_carlo:
        vectors.answers.append(answer_of(record, subject))
        return
    chain = chain_of(record, subject)
    if (blocks := chain.steps * chain.blocks) > most_blocks:
        raise NotForThisProgramError(f"a Monte Carlo chain of {blocks:,} blocks takes too long")
    vectors.chains.append(chain)


def _records(paths: Sequence[Path]) -> Iterator[Record]:
    sets = []
    for path in paths:
        text = read_stored(path, "a vector file")
        if acvp.is_json(text):
            sets += acvp.vector_sets(path, text)
        elif records := read_lines(path, text):
            yield from records
        else:
            raise DfcError(f"{path} holds no records", hint="a record is lines of NAME = value")
    yield from acvp.read_acvp(sets)
