"""What the lowering of one block must know of the others: when each variable will be ready, and
which words are better kept in small pieces than in full limbs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dfc.backends.ga144.mapper.lower.words import LIMB_BITS
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.loop_tree import leaves, runs
from dfc.compiler.ir.routine import Access, Instruction, Routine

_TURNS_FOLLOWED = 6
_BITWISE = (Kind.XOR, Kind.AND, Kind.OR, Kind.NOT, Kind.SELECT)
_MOVES = (Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR, Kind.SLICE)
_GRAINS = (4, 8)

# Rough nanoseconds, for a word of two limbs.
_TIMES: dict[Kind | Access, float] = {
    **dict.fromkeys((Access.READ, Access.WRITE, Kind.CONST, Kind.CONCAT), 0),
    **dict.fromkeys(_BITWISE, 8),
    Kind.SLICE: 10,
    Kind.LOOKUP: 60,
    Kind.MUL: 150,
}
_OTHER_TIME = 35


@dataclass(frozen=True, slots=True)
class Grain:
    """Pieces of `bits`, for some variables and for some instructions of each block."""

    bits: int
    variables: frozenset[object]
    instructions: tuple[frozenset[int], ...]


def arrivals(routine: Routine) -> list[dict[object, float]]:
    """For each block, how long after the earliest of its variables each one is ready."""
    ready: dict[object, float] = defaultdict(float)
    found: list[dict[object, float]] = [{} for _ in routine.blocks]
    followed: Counter[int] = Counter()
    for number in leaves(routine.session + routine.block, _TURNS_FOLLOWED):
        followed[number] += 1
        if followed[number] > _TURNS_FOLLOWED:
            continue
        times: list[float] = []
        written: dict[object, float] = {}
        for kind, _, args, attr, *_ in routine.blocks[number]:
            start = max((times[arg] for arg in args), default=0)
            if kind is Access.READ:
                start = found[number][attr] = ready[attr]
            elif kind is Access.WRITE:
                written[attr] = start
            times.append(start + _TIMES.get(kind, _OTHER_TIME))
        ready.update(written)
    return [{v: time - min(times.values()) for v, time in times.items()} for times in found]


def find_grain(routine: Routine) -> Grain | None:
    """Where tables make a word piece by piece and it is later cut up for tables again, the pieces
    need never meet. None if no variable could be kept so."""
    counts = runs(routine.session + routine.block)
    lookups: Counter[int] = Counter()
    for number, block in enumerate(routine.blocks):
        for kind, width, args, *_ in block:
            if kind is Kind.LOOKUP and block[args[0]].width == width and width in _GRAINS:
                lookups[width] += counts[number]
    for bits, _ in lookups.most_common(1):
        variables: set[object] = set()
        while True:
            pieced = tuple(_in_pieces(block, bits, variables) for block in routine.blocks)
            written = {
                i.attr
                for number, block in enumerate(routine.blocks)
                for i in block
                if i.kind is Access.WRITE and i.args[0] in pieced[number]
            }
            if written <= variables:
                break
            variables |= written
        wide = (i for block in routine.blocks for i in block if i.width > LIMB_BITS // 2)
        if any(i.kind is Access.WRITE and i.attr in variables for i in wide):
            return Grain(bits, frozenset(variables), pieced)
    return None


def _in_pieces(block: Sequence[Instruction], bits: int, variables: set[object]) -> frozenset[int]:
    found: set[int] = set()
    for index, (kind, width, args, attr, *_) in enumerate(block):
        if kind is Kind.LOOKUP:
            pieced = width == bits
        elif kind is Access.READ:
            pieced = attr in variables
        elif kind in _BITWISE:
            pieced = not found.isdisjoint(args)
        elif kind in _MOVES:
            amount = block[args[1]].attr if block[args[1]].kind is Kind.CONST else None
            pieced = args[0] in found and isinstance(amount, int) and amount % bits == 0
        else:
            pieced = kind is Kind.CONCAT and found.issuperset(args)
        if pieced and width % bits == 0:
            found.add(index)
    return frozenset(found)
