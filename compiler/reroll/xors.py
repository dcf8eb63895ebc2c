"""Shares work between the long XORs of a block, as a linear layer written row by row has them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.routine import Instruction, Routine, without_dead_code
from dfc.compiler.passes.xor_sharing import common_pairs

_MOST_TERMS = 24  # of one sum; the search for pairs is quadratic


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
