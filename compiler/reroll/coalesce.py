"""Removes each variable whose value another one holds whenever it is read, but for a constant.

Wiring gives every operand from an earlier step a variable of its own, and every address a counter,
which lets their users run apart. Where room is short, one copy is better.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.loop_tree import LoopTree, Repeat, leaves
from dfc.compiler.ir.routine import Access, Instruction, Routine

_Read = tuple[int, int]  # the block and the variable
_Value = tuple[Hashable, int]  # something unknown, and what is added to it
_Twins = dict[int, int]  # other variables, and what to add to each


def coalesce(routine: Routine) -> Routine:
    twins: dict[_Read, _Twins] = {}
    for sequence in (routine.session, routine.block):
        _follow(routine, sequence, twins)
    readers = defaultdict(list)
    for block, variable in twins:
        readers[variable].append(block)

    stand_ins: dict[_Read, tuple[int, int]] = {}
    gone: set[int] = set()
    for variable in sorted(readers, reverse=True):
        left = readers.keys() - gone
        choices = {
            block: [(gap, other) for other, gap in twins[block, variable].items() if other in left]
            for block in readers[variable]
        }
        if all(choices.values()) and all(other != variable for _, other in stand_ins.values()):
            gone.add(variable)
            stand_ins.update({(block, variable): min(c) for block, c in choices.items()})
    blocks = (_rewrite(n, block, stand_ins, gone) for n, block in enumerate(routine.blocks))
    return replace(routine, blocks=tuple(blocks))


def _follow(routine: Routine, sequence: LoopTree[int], twins: dict[_Read, _Twins]) -> None:
    """Narrow down the other variables that could stand for each one read. Nothing is assumed of
    what they hold at first, so the answer is true after any sessions and blocks."""
    reads, writes = (
        [
            [(i, i.attr) for i in b if i.kind is kind and isinstance(i.attr, int)]
            for b in routine.blocks
        ]
        for kind in (Access.READ, Access.WRITE)
    )
    held: dict[int, _Value] = {v: (v, 0) for block in (*reads, *writes) for _, v in block}
    for step, number in enumerate(_with_borders(sequence)):
        if isinstance(number, Repeat):
            held |= {v: ((step, v), 0) for block in leaves(number.body) for _, v in writes[block]}
            continue
        for read, variable in reads[number]:
            base, offset = held[variable]
            known = twins.get((number, variable))
            gaps = {
                other: (offset - held[other][1]) % (1 << read.width)
                for other in (held if known is None else known)
                if other != variable and held[other][0] == base
            }
            twins[number, variable] = gaps if known is None else dict(gaps.items() & known.items())
        block = routine.blocks[number]
        held |= {v: _value(block, w.args[0], w.width, step, held) for w, v in writes[number]}


def _with_borders(items: LoopTree[int]) -> Iterator[int | Repeat[int]]:
    """One turn of each loop, with the loop itself before and after it: there nothing is known of
    what it writes."""
    for item in items:
        yield from (item, *_with_borders(item.body), item) if isinstance(item, Repeat) else (item,)


def _value(
    block: Sequence[Instruction], index: int, width: int, step: int, held: Mapping[int, _Value]
) -> _Value:
    kind, own_width, args, attr, *_ = block[index]
    if own_width == width:
        if kind is Access.READ and isinstance(attr, int):
            return held[attr]
        if kind is Kind.CONST and isinstance(attr, int):
            return (Kind.CONST, width), attr
        if kind is Kind.ADD and block[args[-1]].kind is Kind.CONST and len(args) == 2:
            (base, offset), (other, more) = (_value(block, a, width, step, held) for a in args)
            if other == (Kind.CONST, width):
                return base, offset + more
    return (step, index, width), 0


def _rewrite(
    number: int,
    block: Sequence[Instruction],
    stand_ins: Mapping[_Read, tuple[int, int]],
    gone: set[int],
) -> tuple[Instruction, ...]:
    kept: list[Instruction] = []
    places: dict[int, int] = {}
    reads: dict[int, int] = {}

    def keep(instruction: Instruction) -> int:
        kept.append(instruction)
        return len(kept) - 1

    for index, instruction in enumerate(block):
        kind, attr = instruction.kind, instruction.attr
        if kind is Access.READ and isinstance(attr, int):
            gap, attr = stand_ins.get((number, attr), (0, attr))
            if attr not in reads:
                reads[attr] = keep(instruction._replace(attr=attr))
            places[index] = reads[attr]
            if gap:
                args = (reads[attr], keep(instruction._replace(kind=Kind.CONST, attr=gap)))
                places[index] = keep(instruction._replace(kind=Kind.ADD, args=args, attr=None))
        elif not (kind is Access.WRITE and attr in gone):
            places[index] = keep(
                instruction._replace(args=tuple(places[arg] for arg in instruction.args))
            )
    return tuple(kept)
