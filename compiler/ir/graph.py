"""The IR: a cipher as a list of operations on words, in dependency order.

A loop or a call of a layer is one operation, whose body is a `Region`: another graph, which sees
only its arguments. Arrays are values, with loads and stores. `unroll` removes that structure, all
of it or all but the long loops. A graph that has none is *flat*: since control flow never depends
on data, it is the trace of one session and one block.

Each operation remembers the loop turn or layer call that made it, its `Scope`. That lets a back end
choose which repetition to keep as a loop, whichever way the source spelled it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from math import prod
from typing import NamedTuple

from dfc.compiler.errors import Span

Value = int
"""The result of an operation: its index in `Graph.ops`."""


class Kind(Enum):
    """What an operation computes. Results wrap to the operation's width."""

    __hash__ = object.__hash__  # an Enum's own is written in Python, and every pass looks kinds up

    CONST = auto()  # the value is in `known`
    INPUT = auto()  # attr: (index in `Signature.inputs`, index of the word in it)
    STATE = auto()  # attr: index in `Graph.states`; its value as the block starts
    XOR = auto()
    AND = auto()
    OR = auto()
    NOT = auto()
    ADD = auto()
    SUB = auto()
    MUL = auto()
    SHL = auto()  # args of these four: word, amount (a word of any width)
    SHR = auto()
    ROL = auto()
    ROR = auto()
    EQ = auto()  # one bit
    LT = auto()  # one bit, unsigned
    SELECT = auto()  # args: bit, value if 1, value if 0
    SLICE = auto()  # args: word, constant offset; bits past the word's top read as 0
    CONCAT = auto()  # args: the parts, lowest first; attr: None or `SEAL`
    LOOKUP = auto()  # args: a K-bit index; attr: a tuple of exactly 2^K constants
    PICK = auto()  # args: a K-bit index, then exactly 2^K words
    GFMUL = auto()  # attr: the polynomial, top bit included
    GFINV = auto()  # attr: the same
    ADDMOD = auto()  # args of these three: a, b, modulus
    SUBMOD = auto()
    MONTMUL = auto()
    # Only `fuse_carries` makes this. args: g, p, q; from c = g, do c = g ^ 2c & p ^ 2c & q, left
    # to right, `attr` times.
    CARRY = auto()
    # Only a back end makes this, for a function that it alone knows. attr: its number for that.
    # Passes may move it, but never compute it or look into it.
    OPAQUE = auto()

    # No flat graph has the kinds below. The attr of CALL and LOOP is an index in `Graph.regions`,
    # their width is 0, and only a RESULT may use them.
    CALL = auto()
    # args: the first value of each carried variable, one for each output of the body, and then what
    # all turns share. A turn's outputs are the next turn's variables, and the last turn's are the
    # results.
    LOOP = auto()
    RESULT = auto()  # args: a CALL or a LOOP; attr: which of its results
    PARAM = auto()  # in a region; attr: which of the arguments
    # `unroll` leaves none of the rest, even in a loop that it keeps.
    INDEX = auto()  # in a loop: the number of the turn, from 0
    ARRAY = auto()  # args: the words. The width of an array is that of each word
    ARRAY_LOAD = auto()  # args: an array, an index that is sure to be in range
    ARRAY_STORE = auto()  # args: the same, and a word; gives a new array
    # args: what is assigned to a variable of an unrolled loop. Operations on it are not folded away
    # even if it is known, which keeps the turns alike.
    COPY = auto()


NESTING = frozenset({Kind.CALL, Kind.LOOP})
STRUCTURE = frozenset(kind for kind in Kind if kind.value >= Kind.CALL.value)

FIXED = 1
"""Marks a CONST that stands for an input given with `--fix`. Only `unroll` ever meets one."""

SEAL = 1
"""Marks a CONCAT of one word, in a masked graph. The word must be computed as it stands, with no
stray bits beside it, and no operation on it may be merged with those that made it."""


class Construct(Enum):
    """The kinds of source text that can run more than once."""

    CIPHER = auto()
    LAYER = auto()
    LOOP = auto()
    COMPREHENSION = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Scope:
    """One run of a body: a call of a layer, a turn of a loop, an item of a comprehension."""

    parent: "Scope | None"
    construct: Construct
    body: Span  # the layer's declaration or the `for`; equal for every run of that text
    origin: Span  # where the parent started it: the call, or the `for` again
    turn: int  # which turn or item, from 0; 0 for a call
    layer: str  # the name of the innermost layer or cipher


class Op(NamedTuple):
    """One operation. The operations of a scope and its children are contiguous."""

    kind: Kind
    width: int
    args: tuple[Value, ...]
    attr: int | tuple[int, ...] | None
    # The result, where it does not depend on data. Besides constants, operations on the
    # variables that a loop carries stay in the graph even while they are known, so that every
    # turn has the same shape and a cheap recurrence need not become a table.
    known: int | None
    scope: Scope
    span: Span


@dataclass(frozen=True, slots=True)
class Port:
    """An input or the result: words of `width` bits, in an array of `shape` (`()` for one)."""

    name: str
    width: int
    shape: tuple[int, ...]
    once: bool = False

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def stride(self) -> int:
        """The bits that one word takes in the hex form: whole bytes."""
        return -(-self.width // 8) * 8

    def bit_of(self, word: int) -> int:
        """Where a word starts in the hex form read as one number, word 0 being highest."""
        return (self.count - 1 - word) * self.stride


@dataclass(frozen=True, slots=True)
class Signature:
    name: str
    inputs: tuple[Port, ...]
    result: Port  # always named "result"


@dataclass(frozen=True, slots=True)
class State:
    """A word that lives from block to block."""

    name: str
    initial: Value  # depends on `once` inputs alone
    next: Value


@dataclass(frozen=True, slots=True)
class Requirement:
    """A precondition: `holds` is one bit, and no target computes it."""

    holds: Value
    message: str
    span: Span


@dataclass(frozen=True, slots=True)
class Graph:
    signature: Signature
    ops: tuple[Op, ...]
    outputs: tuple[Value, ...]  # the result's words, in order
    states: tuple[State, ...]
    requirements: tuple[Requirement, ...]
    span: Span  # the cipher's declaration
    masked: bool = False  # its words are shares, which passes must keep apart
    regions: tuple["Region", ...] = ()

    def region_of(self, op: Op) -> "Region":
        assert op.kind in NESTING and isinstance(op.attr, int)
        return self.regions[op.attr]

    def bodies(self) -> Iterator["Graph"]:
        """This graph and all inside it, each once."""
        seen: set[Region] = set()
        pending = [self]
        while pending:
            yield (graph := pending.pop())
            pending += [region.body for region in graph.regions if region not in seen]
            seen.update(graph.regions)


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    """The body of a loop or of a layer. Calls with alike arguments share one."""

    body: Graph  # its outputs have any widths, and it has no inputs, states or requirements
    turns: int = 1
    steps: int = field(init=False)  # operations run in all, each word of an ARRAY counting as one

    def __post_init__(self) -> None:
        nested = (self.body.region_of(op).steps for op in self.body.ops if op.kind in NESTING)
        packed = (len(op.args) for op in self.body.ops if op.kind is Kind.ARRAY)
        turn = 1 + len(self.body.ops) + sum(nested) + sum(packed)
        object.__setattr__(self, "steps", self.turns * turn)


def region_graph(
    name: str,
    span: Span,
    ops: tuple[Op, ...],
    outputs: tuple[Value, ...],
    regions: tuple[Region, ...] = (),
) -> Graph:
    signature = Signature(name, (), Port("result", 1, (0,)))
    return Graph(signature, ops, outputs, (), (), span, regions=regions)


def number_in(op: Op) -> int:
    """The attr of a kind that has a number there."""
    assert isinstance(op.attr, int)
    return op.attr
