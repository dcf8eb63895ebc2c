"""The outer end of a machine: each row's driver, the switch between two rows, and the host.

The host opens a session with the word 1 and a block with 0. Values enter a row highest limb
first. Results leave it lowest first, which is faster.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dfc.backends.ga144.chip import RAM_WORDS, STACK_DEPTH
from dfc.backends.ga144.image import Host, Node, Transfer
from dfc.backends.ga144.wide.bundles import Wiring
from dfc.backends.ga144.wide.cells import limbs_of
from dfc.backends.ga144.wide.lower import Traffic
from dfc.backends.ga144.wide.pack import pack
from dfc.backends.ga144.wide.steps import Do, Step
from dfc.backends.ga144.wide.stores import FETCH
from dfc.compiler.errors import CompileError
from dfc.compiler.graph import Graph


class Cue(NamedTuple):
    """The token that plays a segment, and the transfer that ends it."""

    token: int
    transfer: Step | None


def driver_code(
    graph: Graph, session: Sequence[Cue], block: Sequence[Cue], each_limb: Mapping[Do, int]
) -> tuple[int, ...]:
    """`each_limb` has the tokens that bring the next limb of an outgoing value to the head."""
    ways_out = (f"{do.name}: !b dup >r #{token} jump limb" for do, token in each_limb.items())
    text = f"""
        start: @ if block  {" ".join(_playing(session))} jump start
        block: {" ".join(_playing(block))} jump start
        {Do.RECEIVE.name}: !b dup >r | @ !b unext ;
        {" ".join(ways_out)}
        limb: dup !b #{FETCH} !b @b ! next limb drop ;
    """
    words = pack(text).words
    if len(words) > RAM_WORDS:
        count = sum(cue.transfer is not None for cue in (*session, *block))
        raise CompileError(
            f"{count} separate words go in and out, which is more than a row's driver can list",
            span=graph.span,
            hint="take and return fewer words, or arrays of bytes or of whole 16-bit limbs",
        )
    return words


def _playing(cues: Sequence[Cue]) -> Iterator[str]:
    """The count of limbs stays on the stack from one transfer to the next."""
    count = None
    for token, transfer in cues:
        if transfer is None:
            yield f"#{token} !b"
            continue
        if count != (count := limbs_of(transfer.width) - 1):
            yield f"#{count}"
        yield f"#{token} call {transfer.do.name}"


def driver(words: tuple[int, ...], upstream: int, downstream: int) -> Node:
    return Node(words, 0, upstream, downstream, (0,) * STACK_DEPTH, role="program")


def host(
    graph: Graph, wiring: Wiring, traffic: Sequence[Traffic], node: int, neighbour: int
) -> Host:
    def transfers(phase: Traffic, flag: int) -> Iterator[Transfer]:
        yield Transfer(neighbour, inbound=True, value=flag)
        for value in phase.inputs:
            fields = reversed(wiring.inputs[graph.ops[value].attr])
            yield from (Transfer(neighbour, True, None, *field) for field in fields)
        for word in wiring.outputs[: len(phase.outputs)]:
            yield from (Transfer(neighbour, False, None, *field) for field in word)

    return Host(node, tuple(transfers(traffic[0], 1)), tuple(transfers(traffic[1], 0)))


def switch(graph: Graph, traffic: Sequence[Traffic], outer: int, first: int, second: int) -> Node:
    """Joins the host and two drivers, given its ports to them."""

    def passes(phase: Traffic) -> Iterator[str]:
        ways = ((outer, first), (first, second), (second, first), (first, outer))
        for values, (source, target) in zip(phase, ways, strict=True):
            if count := sum(limbs_of(graph.ops[value].width) for value in values):
                yield f"#{source} #{target} #{count - 1} call pass"

    session, block = (" ".join(passes(phase)) for phase in traffic)
    text = f"""
        start: #{outer} a! @ dup #{first} a! ! dup #{second} a! ! if block  {session} jump start
        block: {block} jump start
        pass: >r b! a! | @ !b unext ;
    """
    return Node(pack(text).words, 0, stack=(0,) * STACK_DEPTH, role="relay")
