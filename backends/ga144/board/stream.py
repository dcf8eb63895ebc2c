"""The boot stream: frames for the ROM of node 708 that load and start a set of nodes.

After a reset every node executes what its neighbours write to it. The stream travels down a tree
that spans the nodes to be loaded, and it does so twice. The first pass focuses each node on the
port of its parent. From then on a node ignores its other neighbours, so those may start and write
to it while it is still waiting for its own words. The second pass loads each node after its
children, because a node that has started can relay no more.
"""

import heapq
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from dfc.backends.ga144.board import wire
from dfc.backends.ga144.board.straight import StraightStep, how_many_fit, jump, literal, packed
from dfc.backends.ga144.machine import chip
from dfc.backends.ga144.machine.chip import SERIAL_NODE, neighbours, port_towards
from dfc.backends.ga144.machine.image import Node
from dfc.backends.ga144.machine.isa import Op, encode
from dfc.compiler.errors import ImageError

_RELAY = Node((), wire.WARM)
_SPARE_COST, _FLASH_COST, _AVOIDED_COST = 100, 1000, 100_000
_SEND_AND_RETURN = encode([Op.STORE_P, Op.UNEXT, Op.RETURN])


def boot_stream(nodes: Mapping[int, Node], avoid: Collection[int] = ()) -> bytes:
    """Other nodes relay only where `nodes` do not touch, and those to `avoid` if no others can."""
    completion, handovers = _start_of_serial_node(nodes, avoid)
    frames = [
        wire.frame(wire.READ_FRAME, port, words)
        for port, words in port_writes(nodes, avoid, handovers)
    ]
    frames.append(wire.frame(completion, 0, nodes.get(SERIAL_NODE, _RELAY).ram))
    return wire.to_bytes(chain.from_iterable(frames))


def port_writes(
    nodes: Mapping[int, Node], avoid: Collection[int], handovers: Mapping[int, list[int]]
) -> list[tuple[int, list[int]]]:
    """What 708 must write to which port, in order, to load and start all nodes but itself."""
    children = _tree({*nodes, *handovers}, avoid)

    def relayed(node: int, words_for: Callable[[int, int], list[int]]) -> list[int]:
        pumps = (_copy(port_towards(node, c), words_for(c, node)) for c in children[node])
        return list(chain.from_iterable(pumps))

    def focus(node: int, parent: int) -> list[int]:
        calls = [encode([Op.CALL], port_towards(node, parent))] * (1 + (node == wire.ONE_WIRE_NODE))
        return [*calls, *relayed(node, focus)]

    def load(node: int, parent: int) -> list[int]:
        own = nodes.get(node, _RELAY)
        return [*relayed(node, load), *_copy(0, own.ram), *_start(own, handovers.get(node, []))]

    return [
        (port_towards(SERIAL_NODE, child), words_for(child, SERIAL_NODE))
        for words_for in (focus, load)
        for child in children[SERIAL_NODE]
    ]


def _tree(wanted: Collection[int], avoid: Collection[int]) -> dict[int, list[int]]:
    """The children of each node on the cheapest ways from 708. The branch to 705 comes last."""

    def cost(node: int) -> int:
        spare = 1 if node in wanted else _AVOIDED_COST if node in avoid else _SPARE_COST
        return spare + _FLASH_COST * (node == wire.FLASH_NODE)

    parents = {SERIAL_NODE: SERIAL_NODE}
    frontier = [(0, SERIAL_NODE)]
    while frontier:
        distance, node = heapq.heappop(frontier)
        for other in neighbours(node):
            if other not in parents:
                parents[other] = node
                heapq.heappush(frontier, (distance + cost(other), other))

    children: dict[int, list[int]] = {node: [] for node in chip.NODES}
    for node in sorted(wanted):
        is_late = node == wire.FLASH_NODE
        while node != SERIAL_NODE:
            siblings = children[parents[node]]
            if node not in siblings:
                siblings.insert(0, node)
            if is_late:
                siblings.append(siblings.pop(siblings.index(node)))
            node = parents[node]
    return children


def _copy(address: int, words: Sequence[int]) -> list[int]:
    """Has a node store the words that follow in RAM or, as A then stays put, pass them on."""
    if not words:
        return []
    setup = packed([*literal(address, Op.SET_A), *literal(len(words) - 1, Op.TO_RETURN)])
    return [*setup, encode([Op.FETCH_P, Op.STORE_PLUS, Op.UNEXT]), *words]


def _settings(node: Node) -> list[list[StraightStep]]:
    """io while B still points at it, and the data stack last, since all else passes through it."""
    registers = ((node.io, Op.STORE_B), (node.a, Op.SET_A), (node.b, Op.SET_B))
    return [
        *(literal(value, op) for value, op in registers if value is not None),
        *(literal(value, Op.TO_RETURN) for value in node.rstack),
        *(literal(value) for value in node.stack),
    ]


def _code(settings: Sequence[list[StraightStep]]) -> list[int]:
    return packed(chain.from_iterable(settings))


def _start(node: Node, handover: list[int]) -> list[int]:
    if not handover:
        return [*_code(_settings(node)), jump(node.p)]
    stack, rstack = (*node.stack, *handover[::-1]), (*node.rstack, node.p, len(handover) - 1)
    return [*_code(_settings(replace(node, stack=stack, rstack=rstack))), _SEND_AND_RETURN]


def _start_of_serial_node(
    nodes: Mapping[int, Node], avoid: Collection[int]
) -> tuple[int, dict[int, list[int]]]:
    """Where 708 goes after its frame, and the words that it then gets from each neighbour.

    A frame sets no register or stack, and the RAM may be full. So the neighbours keep the code
    for that on top of their stacks, and 708 executes it from their ports before they start.
    """
    if SERIAL_NODE not in nodes:
        return wire.COLD, {}
    left = _settings(nodes[SERIAL_NODE])
    shares = {}
    for other in sorted(neighbours(SERIAL_NODE), key=lambda n: (n in avoid, n not in nodes)):
        helper = nodes.get(other, _RELAY)
        room = chip.STACK_DEPTH - len(helper.stack) - 1
        if len(helper.rstack) + 2 <= chip.RETURN_DEPTH and (n := how_many_fit(left, _code, room)):
            shares[other], left = _code(left[:n]), left[n:]
    if left:
        raise ImageError(
            "node 708 starts with more on its stacks than its neighbours can hand it",
            hint="compile with --avoid 708, or with another --seed",
        )
    following = nodes[SERIAL_NODE].p
    for other in reversed(shares):
        shares[other].append(jump(following))
        following = port_towards(SERIAL_NODE, other)
    return following, shares
