"""Shares work between the long XORs of a block, as a linear layer written row by row has them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from dfc.compiler.graph import Kind
from dfc.compiler.roll.routine import Instruction, Routine, without_dead_code

_MOST_TERMS = 24  # of one sum; the search for pairs is quadratic


def common_pairs(sums: list[set[int]], first_name: int, least: int) -> Iterator[tuple[int, int]]:
    """Paar's heuristic: give the pair that most `sums` have in common the next name, and rewrite
    them with it, for as long as `least` of them have one. Yields each pair."""
    name = first_name
    counts = Counter(pair for terms in sums for pair in combinations(sorted(terms), 2))
    while counts:
        pair = max(counts, key=counts.__getitem__)
        if counts[pair] < least:
            return
        for terms in sums:
            if terms.issuperset(pair):
                counts.subtract(combinations(sorted(terms), 2))
                terms.symmetric_difference_update((*pair, name))
                counts.update(combinations(sorted(terms), 2))
        counts = +counts
        yield pair
        name += 1


def share_xors(routine: Routine) -> Routine:
    return replace(routine, blocks=tuple(_share(_without_repeats(b)) for b in routine.blocks))


def _without_repeats(block: Sequence[Instruction]) -> list[Instruction]:
    out: list[Instruction] = []
    seen: dict[object, int] = {}
    new: list[int] = []
    for instruction in block:
        kind, width, args, attr, *_ = instruction
        args = tuple(new[arg] for arg in args)
        pure = isinstance(kind, Kind) and kind is not Kind.LOOKUP
        new.append(seen.setdefault((kind, width, args, attr), len(out)) if pure else len(out))
        if new[-1] == len(out):
            out.append(instruction._replace(args=args))
    return out


def _share(block: list[Instruction]) -> tuple[Instruction, ...]:
    uses = Counter(arg for instruction in block for arg in instruction.args)
    sums: dict[int, set[int]] = {}
    for index, instruction in enumerate(block):
        if instruction.kind is Kind.XOR:
            sums[index] = set()
            for arg in instruction.args:
                sums[index] ^= sums.pop(arg) if arg in sums and uses[arg] == 1 else {arg}
    # Only terms that several sums have can pair up, and constants are better added last.
    shared = Counter(term for terms in sums.values() for term in terms)
    rows = {
        index: {t for t in terms if shared[t] > 1 and block[t].kind is not Kind.CONST}
        for index, terms in sums.items()
        if 2 < len(terms) <= _MOST_TERMS
    }
    private = {index: sums[index] - row for index, row in rows.items()}
    pairs = list(common_pairs([row for row in rows.values() if len(row) > 1], len(block), 2))
    if not pairs:
        return tuple(block)

    out: list[Instruction] = []
    new: dict[int, int] = {}

    def xor(terms: Sequence[int], like: Instruction) -> int:
        for term in terms:
            if term not in new:
                new[term] = xor(pairs[term - len(block)], like)
        total = new[terms[0]]
        for term in terms[1:]:
            out.append(like._replace(args=(total, new[term])))
            total = len(out) - 1
        return total

    for index, instruction in enumerate(block):
        if any(term >= len(block) for term in rows.get(index, ())):
            new[index] = xor(sorted(rows[index] | private[index]), instruction)
        else:
            out.append(instruction._replace(args=tuple(new[arg] for arg in instruction.args)))
            new[index] = len(out) - 1
    return without_dead_code(out)
