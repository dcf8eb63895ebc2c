"""The runs that a report shows: those behind cold latency, latency and throughput."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.machine.image import Image, Node
from dfc.backends.ga144.machine.simulate import Interval, profiles, run, with_blocks
from dfc.compiler.ir.values import Session
from dfc.plugin.report import Bar, Path, Scene, Stay, Wait

# A stream is shown if enough blocks to tell anything fit in this many instructions.
_STREAM_INSTRUCTIONS = 10_000_000
_FEWEST_STREAMED, _MOST_STREAMED = 3, 32
_OVERLAPPING_SHARE = 2.5
_LONG_PS = 20 * 10**9

# With spaces, which the name of a layer cannot have.
TRANSFERS, RELAYS, UNNAMED = "port transfers", "relay nodes", "other code"


class Stretch(NamedTuple):
    name: str
    about: str
    duration_ps: int
    has_session: bool
    profile: _simulator.Profile


def stretches(image: Image, session: Session, cold_ps: int = 0) -> Iterator[Stretch]:
    """Given a long `cold_ps`, only the first block, whose start a bare session tells."""
    first_about = "a session and its first block, which is the cold latency"
    if cold_ps > _LONG_PS and all(hosts[0].session for hosts in image.instances):
        start = run(image, [with_blocks(session, 0)], idle=True).session_times[0].start_ps
        window = Interval(start, start + cold_ps)
        (profile,) = profiles(image, with_blocks(session, 1), [window], idle=True)
        yield Stretch("First block", first_about, cold_ps, True, profile)
        return
    pair = with_blocks(session, 2)
    timed = run(image, [pair], idle=True)
    first, later = timed.block_times[0]
    start = timed.session_times[0].start_ps
    cold = Interval(start, max(first.end_ps, start))
    with_session, alone = profiles(image, pair, [cold, later], idle=True)
    yield Stretch("First block", first_about, cold.duration_ps, True, with_session)
    about = "one more block on an idle chip, which is the latency"
    yield Stretch("Later block", about, later.duration_ps, False, alone)

    affordable = min(2 * _STREAM_INSTRUCTIONS // max(timed.instructions, 1), _MOST_STREAMED)
    if affordable < _FEWEST_STREAMED:
        return
    times = run(image, [with_blocks(session, affordable)]).block_times[0]
    # A pipeline needs blocks enough to fill it. Elsewhere more would only coarsen the picture.
    in_flight = sum(block.start_ps < times[0].end_ps for block in times)
    count = min(max(round(_OVERLAPPING_SHARE * in_flight), _FEWEST_STREAMED), affordable)
    stream = with_blocks(session, count)
    times = run(image, [stream]).block_times[0]
    window = Interval(times[0].start_ps, times[-1].end_ps)
    (profile,) = profiles(image, stream, [window], idle=False)
    about = f"{count} blocks, each sent as soon as the chip takes it"
    yield Stretch("Back to back", about, window.duration_ps, False, profile)


def name_of(node: int) -> str:
    return f"{node:03}"


def scene(image: Image, stretch: Stretch, first_rows: Mapping[int, int]) -> Scene:
    """`first_rows` tells where each node's word 0 is in the listing."""
    profile = stretch.profile
    bars = {
        name_of(node): [
            Bar(start, end, awake, after=Wait(name_of(partner), writes) if partner >= 0 else None)
            for start, end, awake, partner, writes in bursts
        ]
        for node, bursts in profile.bursts.items()
    }
    return Scene(
        stretch.name,
        stretch.about,
        stretch.duration_ps,
        busy={name: sum(bar.busy for bar in lane) for name, lane in bars.items()},
        bars=bars,
        traffic=_named(profile.traffic),
        breakdown_title="Critical path, by layer",
        breakdown=path_by_layer(image, stretch),
        breakdown_note="The path goes back from the last word out, through whoever came last to "
        "each transfer. A node's time is shared among its layers by the compiler's estimate.",
        grain=profile.grain,
        path=Path(
            [Stay(name_of(node), start, end) for node, start, end in profile.path],
            {name_of(node): time for node, time in profile.path_running.items()},
            _named(profile.path_traffic),
        ),
        row_times={
            first_rows[node] + address: time
            for node, waits in profile.waits.items()
            for address, time in waits.items()
            if address < len(image.nodes[node].ram)
        },
    )


def path_by_layer(image: Image, stretch: Stretch) -> dict[str, int]:
    running = stretch.profile.path_running
    times = Counter({TRANSFERS: stretch.duration_ps - sum(running.values())})
    for number, time in running.items():
        node = image.nodes[number]
        weights = layer_weights(node, stretch.has_session)
        weights = weights or {RELAYS if node.role == "relay" else UNNAMED: 1}
        for layer, weight in weights.items():
            times[layer] += round(time * weight / sum(weights.values()))
    return times


def layer_weights(node: Node, with_session: bool = True) -> dict[str, int]:
    """Without an estimate, a node's layers weigh the same."""
    weights: Counter[str] = Counter()
    for work in node.lines:
        weights[work.layer or UNNAMED] += work.block_ns + work.session_ns * with_session
    return +weights or dict.fromkeys(node.layers, 1)


def _named(traffic: Mapping[tuple[int, int], int]) -> dict[tuple[str, str], int]:
    return {(name_of(a), name_of(b)): words for (a, b), words in traffic.items()}
