"""The outer end of a machine: each row's driver, the switch between two rows, and the host.

The host opens a session with the word 1 and a block with 0. Values enter a row highest limb
first. Results leave it lowest first, which is faster.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from dfc.backends.ga144.machine.chip import RAM_WORDS, STACK_DEPTH
from dfc.backends.ga144.machine.image import Host, Node, Transfer
from dfc.backends.ga144.systolic.bundles import Wiring
from dfc.backends.ga144.systolic.cells import limbs_of
from dfc.backends.ga144.systolic.grammar import Symbol
from dfc.backends.ga144.systolic.lower import Traffic
from dfc.backends.ga144.systolic.pack import pack
from dfc.backends.ga144.systolic.steps import Do
from dfc.backends.ga144.systolic.stores import FETCH, HOP, Chain
from dfc.compiler.ir.graph import Graph

_MOST_CUES = RAM_WORDS // 2  # more cannot fit one node

_PASS_IN = f"{Do.RECEIVE.name}: !b dup >r | @ !b unext ;"


class Cue(NamedTuple):
    """What plays a segment, and the transfer that ends it."""

    symbol: Symbol
    transfer: Do | None
    limbs: int


def driver_code(
    chain: Chain, session: Sequence[Cue], block: Sequence[Cue], each_limb: Mapping[Do, Symbol]
) -> tuple[int, ...]:
    """`each_limb` has what brings the next limb of an outgoing value to the head.

    If the cues are too many for the driver, runs of them go to *deputies*, which join the chain.
    """
    phases = [list(session), list(block)]
    while not (words := _driver_words(chain, phases[0], phases[1], each_limb)):
        phase, run = max(
            ((phase, run) for phase in phases for run in _runs(phase)), key=lambda at: len(at[1])
        )
        cues = phase[run.start : run.stop][:_MOST_CUES]
        while not (deputy := chain.add_store(_deputy_code(chain, cues))):
            cues.pop()
        whole = Cue(deputy, cues[0].transfer, sum(cue.limbs for cue in cues))
        phase[run.start : run.start + len(cues)] = [whole]
    return words


def _driver_words(
    chain: Chain, session: Sequence[Cue], block: Sequence[Cue], each_limb: Mapping[Do, Symbol]
) -> tuple[int, ...] | None:
    if len(session) + len(block) > _MOST_CUES:
        return None
    ways_out = (
        f"{do.name}: !b dup >r #{chain.token(symbol)} jump limb" for do, symbol in each_limb.items()
    )
    text = f"""
        start: @ if block  {" ".join(_playing(chain, session))} jump start
        block: {" ".join(_playing(chain, block))} jump start
        {_PASS_IN}  {" ".join(ways_out)}
        limb: dup !b #{FETCH} !b @b ! next limb drop ;
    """
    words = pack(text).words
    return words if len(words) <= RAM_WORDS else None


def _runs(cues: Sequence[Cue]) -> Iterator[range]:
    """The places of neighbours whose limbs go the same way."""
    for _, run in groupby(range(len(cues)), lambda at: cues[at].transfer):
        places = list(run)
        yield range(places[0], places[-1] + 1)


def _deputy_code(chain: Chain, cues: Sequence[Cue]) -> str:
    """Seen from above, the cues are one, with all their limbs. For each limb that goes out, a call
    and a FETCH come down."""
    way = cues[0].transfer
    assert way
    pass_out = f"{way.name}: !b dup >r limb: @ #{-HOP} + !b @ !b @b ! next limb ;"
    return f"{' '.join(_playing(chain, cues))} ; {_PASS_IN if way is Do.RECEIVE else pass_out}"


def _playing(chain: Chain, cues: Sequence[Cue]) -> Iterator[str]:
    """The count of limbs stays on the stack from one transfer to the next."""
    count = None
    for symbol, transfer, limbs in cues:
        if transfer is None:
            yield f"#{chain.token(symbol)} !b"
            continue
        if count != (count := limbs - 1):
            yield f"#{count}"
        yield f"#{chain.token(symbol)} call {transfer.name}"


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
