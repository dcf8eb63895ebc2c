"""Removes each variable whose value another one holds whenever it is read.

Wiring gives every operand from an earlier step a variable of its own, which lets its users run
apart. Where room is short, one copy is better.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from dfc.compiler.roll.routine import Access, Instruction, Routine

_Read = tuple[int, int]  # the block and the variable


def coalesce(routine: Routine) -> Routine:
    twins: dict[_Read, set[int]] = {}
    for sequence in (routine.session, routine.block):
        _follow(routine, sequence, twins)
    readers = defaultdict(list)
    for block, variable in twins:
        readers[variable].append(block)

    stand_ins: dict[_Read, int] = {}
    gone: set[int] = set()
    for variable in sorted(readers, reverse=True):
        choices = {b: (twins[b, variable] & readers.keys()) - gone for b in readers[variable]}
        if all(choices.values()) and variable not in stand_ins.values():
            gone.add(variable)
            stand_ins.update({(block, variable): min(c) for block, c in choices.items()})
    blocks = (_rewrite(n, block, stand_ins, gone) for n, block in enumerate(routine.blocks))
    return replace(routine, blocks=tuple(blocks))


def _follow(routine: Routine, sequence: Sequence[int], twins: dict[_Read, set[int]]) -> None:
    """Narrow down the other variables that equal each one read. Nothing is assumed of what they
    hold at first, so the answer is true after any sessions and blocks."""
    reads, writes = (
        [
            [(i, i.attr) for i in b if i.kind is kind and isinstance(i.attr, int)]
            for b in routine.blocks
        ]
        for kind in (Access.READ, Access.WRITE)
    )
    held: dict[int, Hashable] = {v: v for block in (*reads, *writes) for _, v in block}
    for step, number in enumerate(sequence):
        for _, variable in reads[number]:
            others = twins.get((number, variable), held.keys() - {variable})
            twins[number, variable] = {v for v in others if held[v] == held[variable]}
        written: dict[int, Hashable] = {}
        for write, variable in writes[number]:
            source = routine.blocks[number][write.args[0]]
            copied = source.attr if source.kind is Access.READ else None
            if isinstance(copied, int) and source.width == write.width:
                written[variable] = held[copied]
            else:
                written[variable] = (step, write.args[0], write.width)
        held.update(written)


def _rewrite(
    number: int, block: Sequence[Instruction], stand_ins: Mapping[_Read, int], gone: set[int]
) -> tuple[Instruction, ...]:
    kept: list[Instruction] = []
    places: dict[int, int] = {}
    reads: dict[int, int] = {}
    for index, instruction in enumerate(block):
        kind, attr = instruction.kind, instruction.attr
        places[index] = len(kept)
        if kind is Access.READ and isinstance(attr, int):
            attr = stand_ins.get((number, attr), attr)
            places[index] = reads.setdefault(attr, len(kept))
        if places[index] == len(kept) and not (kind is Access.WRITE and attr in gone):
            args = tuple(places[arg] for arg in instruction.args)
            kept.append(instruction._replace(args=args, attr=attr))
    return tuple(kept)
