"""Turns the description of a word of at most 32 bits into commands.

The bits of each source are moved into place, and the pieces meet in a tree of XOR3, or in COMBINE
if that is shorter. All that depends on the session alone becomes one piece, so the block pays one
read for it. A mask is a NAND; the inversions that this leaves are collected in one constant.
"""

from collections import defaultdict
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import ALL, Dag, Node, Stage, mask, size_for
from dfc.backends.lpsp.codegen.moves import Group, Move, find_move, groups
from dfc.backends.lpsp.codegen.words import Terms, Word, joined, result_of
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit

_SMALLEST_HALF = 4


class _Moved(NamedTuple):
    source: Node
    group: Group
    move: Move


class _Combined(NamedTuple):
    size: int
    high: "_Plan"
    low: "_Plan"


class _Plan(NamedTuple):
    cost: float
    size: int
    pieces: list[_Moved | _Combined]


def gather(dag: Dag, word: Word, care: int = ALL) -> Node:
    """A node that equals the word in the bits of `care`."""
    return _gather(dag, word, care, may_invert=False)[0]


def gather_either(dag: Dag, word: Word) -> tuple[Node, bool]:
    """A node whose low bits are the word or, if that saves a NOT, its inverse; and which."""
    return _gather(dag, word, mask(word.width), may_invert=True)


def settled(dag: Dag, word: Word) -> Word:
    """The same word, computed once and for all, so that its users do not each repeat the work."""
    limbs = []
    for limb in word.limbs():
        if len(limb.terms) > 1 or (limb.terms and limb.flips not in (0, mask(limb.width))):
            node, inverted = gather_either(dag, limb)
            limb = ~result_of(node, limb.width) if inverted else result_of(node, limb.width)
        limbs.append(limb)
    return joined(limbs)


def sealed(dag: Dag, word: Word) -> Word:
    """The same word as commands' results with no stray bits, and no trace of what made them."""
    limbs = []
    for limb in word.limbs():
        inverted = limb.flips == mask(limb.width)
        plain = result_of(gather(dag, ~limb if inverted else limb), limb.width)
        limbs.append(~plain if inverted else plain)
    return joined(limbs)


def _gather(dag: Dag, word: Word, care: int, may_invert: bool) -> tuple[Node, bool]:
    word = word.masked(care)
    if not word.terms:
        return dag.constant(word.flips), False
    stage = word.stage
    own = {key: bits for key, bits in word.terms.items() if key[0].stage == stage}
    earlier = {key: bits for key, bits in word.terms.items() if key[0].stage != stage}
    alone = not earlier and (not word.flips or (may_invert and word.flips == care))
    plan = _plan(own, care, size_for(word.ones.bit_length()), alone)
    nodes, flips = _pieces(dag, plan)
    flips = (flips ^ word.flips) & care & mask(plan.size)
    inverted = may_invert and flips == care and not earlier
    if earlier or (flips and not inverted):
        nodes.append(gather(dag, Word(WORD_BITS, flips, earlier), care & mask(plan.size)))
    node = _xor_tree(dag, nodes, plan.size)
    if not inverted:
        node.ones &= word.ones | ~care
    return node, inverted


def _plan(terms: Terms, care: int, size: int, alone: bool) -> _Plan:
    """`alone` says that no other piece will join these, so no XOR may come to cut them to size."""
    sources: dict[Node, dict[int, int]] = defaultdict(dict)
    for (node, shift), bits in terms.items():
        sources[node][shift] = bits
    wanted = [(node, group) for node, shifts in sources.items() for group in groups(shifts)]
    inner = care if alone and len(wanted) == 1 else care & mask(size)
    moved = [_Moved(node, group, find_move(node.ones, group, inner)) for node, group in wanted]
    plan = _priced(list(moved), size)

    half = size // 2
    whole = [piece for piece in moved if piece.move.keep is None and _straddles(piece.group, half)]
    if half < _SMALLEST_HALF or len(moved) - len(whole) < 2:
        return plan
    taken = {(piece.source, shift) for piece in whole for shift, _ in piece.group}
    rest = Word(size, 0, {key: bits for key, bits in terms.items() if key not in taken})
    low, high = rest.limbs(half)
    if not (low.terms and high.terms):
        return plan
    halves = (
        _plan(part.terms, part_care & mask(half), size_for(part.ones.bit_length()), True)
        for part, part_care in ((high, care >> half), (low, care))
    )
    combined = _priced([*whole, _Combined(half, *halves)], size)
    return combined if combined.cost < plan.cost else plan


def _straddles(group: Group, half: int) -> bool:
    bits = sum(bits for _, bits in group)
    return bool(bits >> half and bits & mask(half))


def _priced(pieces: list[_Moved | _Combined], size: int) -> _Plan:
    # Each piece uses its source once more, which as a rule takes a command that copies.
    costs = (
        piece.move.cost + 0.7 if isinstance(piece, _Moved) else 1 + piece.high.cost + piece.low.cost
        for piece in pieces
    )
    return _Plan(sum(costs) + len(pieces) // 2, size, pieces)


def _pieces(dag: Dag, plan: _Plan) -> tuple[list[Node], int]:
    """Their XOR is what was planned, but for the bits returned, which are inverted."""
    nodes, flips = [], 0
    for piece in plan.pieces:
        if isinstance(piece, _Combined):
            halves = []
            for part, offset in ((piece.high, piece.size), (piece.low, 0)):
                part_nodes, part_flips = _pieces(dag, part)
                halves.append(_xor_tree(dag, part_nodes, part.size))
                flips ^= part_flips << offset
            node = dag.command(Unit.COMBINE, piece.size, *halves)
        else:
            node = piece.source
            for unit, size, amount in piece.move.steps:
                node = dag.command(unit, size, node, amount)
            if piece.move.keep is not None:
                node = dag.command(Unit.NAND, plan.size, node, piece.move.keep)
                flips ^= mask(plan.size)
        nodes.append(node)
    return nodes, flips


def arrival(node: Node, stage: Stage) -> tuple[int, int]:
    """Sorts the operands of a tree, so that those that come last pass through the least."""
    return node.time if node.stage == stage else 0, node.number


def _xor_tree(dag: Dag, nodes: list[Node], size: int) -> Node:
    stage = max(node.stage for node in nodes)
    heap = [(arrival(node, stage), index, node) for index, node in enumerate(nodes)]
    heapify(heap)
    while len(heap) > 1:
        taken = [heappop(heap) for _ in range(2 + len(heap) % 2)]
        unit = Unit.XOR3 if len(taken) == 3 else Unit.XOR2
        node = dag.command(unit, size, *(entry[2] for entry in taken))
        heappush(heap, (arrival(node, stage), taken[0][1], node))
    return heap[0][2]
