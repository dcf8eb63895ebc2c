"""Follows the results of a block's lookups through the operations that are linear over GF(2).

The trail ends at a *sink*: a value that is needed as such, because something that is not linear
takes it, or because it meets the results of later lookups.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.ir.semantics import evaluate

Images = tuple[int, ...]
"""For each bit of a lookup's result, the bits of a later value that it flips."""

_MOST_INDEX_BITS = 8
_MOST_LOOKUPS = 64  # in one value
_MOVES = (Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR, Kind.SLICE)


@dataclass(frozen=True, slots=True)
class Trails:
    sinks: dict[Value, dict[Value, Images]]  # what each has of each lookup
    depth: list[int]  # for each operation, the most sinks on a way to it, not counting itself


def follow_lookups(graph: Graph) -> Trails:
    ops, varies, live = graph.ops, varying(graph), live_values(graph)
    ones: list[int] = []
    linear: list[bool] = []
    generation: list[int] = []  # the most lookups on a way to it
    needed = {*graph.outputs, *(state.next for state in graph.states)}
    for value, op in enumerate(ops):
        linear.append(varies[value] and _is_linear(ops, op, ones))
        ones.append(possible_ones(ops, op, ones))
        below = max((generation[arg] for arg in op.args), default=0)
        generation.append(below + (op.kind is Kind.LOOKUP and varies[value]))
        for arg in op.args if live[value] else ():
            if not linear[value] or generation[arg] < below:
                needed.add(arg)

    trails, pending = _follow(graph, linear, ones, needed)
    forks = _forks(graph, trails, pending)
    return _follow(graph, linear, ones, needed | forks)[0] if forks else trails


def _forks(graph: Graph, trails: Trails, pending: dict[Value, dict[Value, Images]]) -> set[Value]:
    """Words that one sink holds whole while they also go elsewhere, as half of a Feistel state
    does. Following both ways would read every table twice."""
    ops, live = graph.ops, live_values(graph)
    uses = Counter(arg for value, op in enumerate(ops) if live[value] for arg in op.args)
    forks = set()
    for sink in trails.sinks:
        value = sink
        while len(above := [arg for arg in ops[value].args if arg in pending]) == 1:
            value = above[0]
            if uses[value] > 1:
                if (
                    len(pending[value]) > 1
                    and _MOST_INDEX_BITS < ops[value].width <= ops[sink].width
                ):
                    forks.add(value)
                break
    return forks


def _follow(
    graph: Graph, linear: Sequence[bool], ones: Sequence[int], needed: set[Value]
) -> tuple[Trails, dict[Value, dict[Value, Images]]]:
    """Also gives the values on the way to the sinks."""
    ops, varies, live = graph.ops, varying(graph), live_values(graph)
    pending: dict[Value, dict[Value, Images]] = {}
    sinks: dict[Value, dict[Value, Images]] = {}
    depth: list[int] = []
    for value, op in enumerate(ops):
        depth.append(max((depth[arg] + (arg in sinks) for arg in op.args), default=0))
        if not live[value]:
            continue
        if op.kind is Kind.LOOKUP and varies[value] and value not in needed:
            if ops[op.args[0]].width <= _MOST_INDEX_BITS:
                pending[value] = {value: tuple(ones[value] & 1 << bit for bit in range(op.width))}
        elif linear[value] and any(arg in pending for arg in op.args):
            parts = _through(ops, op, [pending.get(arg, {}) for arg in op.args])
            ends = value in needed or len(parts) > _MOST_LOOKUPS
            (sinks if ends else pending)[value] = parts
    return Trails(sinks, depth), pending


def _is_linear(ops: Sequence[Op], op: Op, ones: Sequence[int]) -> bool:
    """Up to a constant."""
    unknown = [arg for arg in op.args if ops[arg].known is None]
    if op.kind in (Kind.XOR, Kind.NOT, Kind.CONCAT):
        return True
    if op.kind in (Kind.OR, Kind.ADD) and not ones[op.args[0]] & ones[op.args[1]]:
        return True
    if len(unknown) != 1 or op.kind in (Kind.LOOKUP, Kind.OPAQUE):
        return False
    if op.kind in _MOVES and unknown[0] == op.args[0]:
        return True
    if op.kind is Kind.MUL:
        # A product whose rows never meet has no carry.
        a, b = (ones[arg] for arg in op.args)
        return (a * b).bit_count() == a.bit_count() * b.bit_count()
    # Any function of one bit is linear.
    return op.kind in (Kind.AND, Kind.OR, Kind.GFMUL) or ones[unknown[0]].bit_count() == 1


def possible_ones(ops: Sequence[Op], op: Op, ones: Sequence[int]) -> int:
    """The bits that can be set, given those of the earlier operations."""
    if op.known is not None:
        return op.known
    args = [ones[arg] for arg in op.args]
    moves = op.kind in _MOVES and ops[op.args[1]].known is not None
    if moves or op.kind in (Kind.AND, Kind.OR, Kind.CONCAT):
        return evaluate(op.kind, op.width, args, [ops[arg].width for arg in op.args], None)
    if op.kind is Kind.XOR or (op.kind is Kind.ADD and not args[0] & args[1]):
        return args[0] | args[1]
    if op.kind is Kind.LOOKUP and isinstance(op.attr, tuple):
        return (1 << max(op.attr).bit_length()) - 1
    return (1 << op.width) - 1


def _through(ops: Sequence[Op], op: Op, args: Sequence[dict[Value, Images]]) -> dict[Value, Images]:
    base = tuple(ops[arg].known or 0 for arg in op.args)
    widths = tuple(ops[arg].width for arg in op.args)
    parts: dict[Value, Images] = {}
    offset = 0
    for place, arg in enumerate(args):
        for lookup, images in arg.items():
            if op.kind is Kind.CONCAT:
                images = tuple(image << offset for image in images)
            elif op.kind is not Kind.XOR:
                images = _mapped(op.kind, op.width, base, widths, op.attr, place, images)
            if lookup in parts:
                images = tuple(a ^ b for a, b in zip(parts[lookup], images, strict=True))
            parts[lookup] = images
        offset += widths[place]
    return {lookup: images for lookup, images in parts.items() if any(images)}


@lru_cache(maxsize=1 << 14)
def _mapped(
    kind: Kind,
    width: int,
    base: tuple[int, ...],
    widths: tuple[int, ...],
    attr: int | None,
    place: int,
    images: Images,
) -> Images:
    def at(number: int) -> int:
        return evaluate(kind, width, (*base[:place], number, *base[place + 1 :]), widths, attr)

    zero = at(0)
    return tuple(at(image) ^ zero for image in images)
