"""Selected commands, as a graph without order, tags or a limit on fan-out."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum

from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import IMMEDIATE_BITS, SIZES, WORD_BITS, Unit

ALL = (1 << WORD_BITS) - 1
IMMEDIATES = 1 << IMMEDIATE_BITS

_COMMUTATIVE = {Unit.ADD, Unit.MUL, Unit.GFMUL, Unit.XOR2, Unit.XOR3, Unit.NAND, Unit.OR}


class NoRoomError(Exception):
    """One way to compile the program does not fit the machine. Another may."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key  # of the machine description, which would have to grow


def mask(width: int) -> int:
    return (1 << width) - 1


def size_for(width: int) -> int:
    """The smallest operand size that holds so many bits."""
    return next(size for size in SIZES if size >= width)


class Stage(IntEnum):
    """How often a value changes."""

    CONSTANT = 0
    SESSION = 1
    BLOCK = 2


@dataclass(eq=False, slots=True)
class Cell:
    """A word of the block memory. Most get their address last, when their uses are counted."""

    address: int = -1
    fixed: bool = False  # as part of an array


@dataclass(eq=False, slots=True)
class Node:
    """A command. An access to a `cell` has no address among its arguments."""

    number: int  # arguments have lower ones
    unit: Unit
    size: int
    args: tuple["Node", ...]
    immediate: int | None
    stage: Stage
    ones: int  # the bits that can be set
    plain_ones: int  # a bound on its value that shows in the commands alone
    time: int  # roughly when it is ready, to shape trees
    layer: str
    line: int
    cell: Cell | None = None
    after: tuple["Node", ...] = ()  # the memory accesses that it must not overtake

    @property
    def constant(self) -> int | None:
        return self.immediate if self.unit is Unit.PUSHIMM else None


class Dag:
    """Makes nodes, and no node twice."""

    def __init__(self, machine: Machine) -> None:
        self.layer = ""
        self.line = 0
        self.count = 0
        self._machine = machine
        self._made: dict[Hashable, Node] = {}

    def constant(self, number: int) -> Node:
        if number not in self._made:
            node = self._made[number] = self._new(Unit.PUSHIMM, WORD_BITS, (), number)
            node.stage, node.ones, node.plain_ones = Stage.CONSTANT, number, number
        return self._made[number]

    def renewed(self, node: Node, stage: Stage) -> Node:
        """A copy that is made as often as `stage` says, though the value changes less often."""
        copy = self._new(Unit.OR, WORD_BITS, (node,), 0)
        copy.stage, copy.ones = stage, node.ones
        return copy

    def command(self, unit: Unit, size: int, *operands: Node | int) -> Node:
        """A command without side effects. A small constant becomes its immediate."""
        args = [self.constant(arg) if isinstance(arg, int) else arg for arg in operands]
        if unit in _COMMUTATIVE:
            args.sort(key=lambda arg: (arg.unit is Unit.PUSHIMM, arg.number))
        key = (unit, size, *args)
        if key not in self._made:
            self._made[key] = self.access(unit, size, *args)
        return self._made[key]

    def access(self, unit: Unit, size: int, *args: Node) -> Node:
        """Like `command`, but never shared."""
        last = args[-1].constant
        if last is not None and last < IMMEDIATES:
            node = self._new(unit, size, args[:-1], last)
        else:
            node = self._new(unit, size, args, None)
        node.ones = _ones(node, [arg.ones for arg in args])
        # A value of the session reaches the block through memory, where nothing shows its range.
        plain = (
            ALL if Stage.SESSION == arg.stage != node.stage else arg.plain_ones for arg in args
        )
        node.plain_ones = mask(_ones(node, list(plain)).bit_length())
        return node

    def read(self, cell: Cell, ones: int, stage: Stage) -> Node:
        if cell not in self._made:
            node = self._made[cell] = self._new(Unit.READREG, WORD_BITS, (), None)
            node.cell, node.ones, node.stage = cell, ones, stage
        return self._made[cell]

    def write(self, cell: Cell, value: Node) -> Node:
        """It follows the reading of the cell's old value."""
        node = self._new(Unit.WRITEREG, WORD_BITS, (value,), None)
        node.cell = cell
        node.after = (self._made[cell],) if cell in self._made else ()
        return node

    def _new(self, unit: Unit, size: int, args: tuple[Node, ...], immediate: int | None) -> Node:
        machine = self._machine
        stage = max((Stage.SESSION, *(arg.stage for arg in args)))
        arrivals = (a.time + machine.delivery_ps(a.unit, unit) for a in args if a.stage == stage)
        time = max(arrivals, default=0) + machine.busy_ps(unit, size)
        self.count += 1
        return Node(
            self.count, unit, size, args, immediate, stage, ALL, ALL, time, self.layer, self.line
        )


def _ones(node: Node, args: list[int]) -> int:
    whole, amount = mask(node.size), node.immediate
    cut = [arg & whole for arg in args]
    match node.unit:
        case Unit.XOR2 | Unit.XOR3 | Unit.OR:
            return cut[0] | cut[1] | cut[-1]
        case Unit.MUX:
            return cut[0] | cut[1]
        case Unit.ADD:
            return mask(sum(cut).bit_length()) & whole
        case Unit.MUL:
            return mask((cut[0] * cut[1]).bit_length())
        case Unit.COMBINE:
            return cut[0] << node.size | cut[1]
        case Unit.SHR if amount is not None:
            return cut[0] >> amount
        case Unit.SHL if amount is not None:
            return cut[0] << amount & whole
        case Unit.ROL if amount is not None:
            return (cut[0] << amount | cut[0] >> node.size - amount) & whole
        case Unit.EXTRACT if amount is not None:
            return args[0] >> amount * node.size & whole
    return whole


def cone(roots: Iterable[Node], least: Stage = Stage.CONSTANT) -> list[Node]:
    """The roots and what they need, in order, without going into stages below `least`."""
    found = dict.fromkeys(roots)
    pending = list(found)
    while pending:
        node = pending.pop()
        for need in (*node.args, *(a for a in node.after if a.unit is Unit.WRITEREG)):
            if need not in found and need.stage >= least:
                found[need] = None
                pending.append(need)
    return sorted(found, key=lambda node: node.number)


def nodes_text(nodes: Iterable[Node]) -> str:
    def name(node: Node) -> str:
        return f"%{node.number}" if node.constant is None else f"{node.constant:#x}"

    lines = []
    for node in nodes:
        if node.constant is None:
            operands = [name(arg) for arg in node.args]
            operands += [] if node.immediate is None else [f"#{node.immediate}"]
            operands += [f"[{node.cell.address}]"] if node.cell else []
            text = f"{name(node)} = {node.unit.name}.{node.size} {', '.join(operands)}"
            lines.append(f"  {text}  # {node.layer}")
    return "\n".join(lines)
