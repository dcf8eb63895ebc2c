"""Profiles, against what the plain trace of the same run says."""

from collections import Counter, defaultdict
from itertools import pairwise
from random import Random

import pytest

from benchmarks.busy_chip import busy_image
from dfc.backends.ga144.machine.chip import LEFT, RIGHT
from dfc.backends.ga144.machine.simulate import Interval, profiles, run
from dfc.compiler.ir.values import Session
from dfc.compiler.verify.sampling import random_session
from tests.ga144.rig import blocks, node, rig

PORT_PS = 5300
RIGHT_OR_LEFT = 0x1F5


def last_block(image, session, idle=True):
    timed = run(image, [session], idle=idle, trace=True)
    window = timed.block_times[0][-1]
    writes = [w for w in timed.trace if window.start_ps < w.time_ps < window.end_ps + PORT_PS]
    return window, writes, profiles(image, session, [window], idle=idle)[0]


def walk_back(window, writes, host):
    """The time that each node runs on the critical path."""
    history = defaultdict(list)
    for write in writes:
        history[write.source].append(write)
        history[write.target].append(write)
    running, write = Counter(), history[host][-1]
    while write:
        latest = write.target if write.source_waited_ps else write.source
        earlier = [w for w in history[latest] if w.time_ps < write.time_ps]
        since = earlier[-1].time_ps if earlier else window.start_ps
        running[latest] += max(write.time_ps - PORT_PS - since, 0)
        write = earlier[-1] if earlier else None
    return +running


def test_a_small_run_in_full():
    slow = node(". . . . | . . . . | . . . . | @b inv !b . | @b", b=RIGHT)
    image = rig("@b ! @ . | !b @b", a=RIGHT, others={609: slow})
    (profile,) = profiles(image, blocks(5)[0], [Interval(0, 48000)], idle=False)
    assert profile.bursts == {
        708: [(4300, 9600, 5300, 608, True), (42700, 48000, 5300, 608, False)],
        608: [
            (0, 9600, 9600, -1, False),
            (25900, 31200, 5300, 609, True),
            (32700, 48000, 15300, 609, False),
        ],
        609: [(0, 42700, 42700, -1, False)],
    }
    assert profile.waits == {608: {0: 16300 + 1500}, 609: {4: 5300}}
    assert profile.path == [(609, 0, 38000), (608, 38000, 48000)]
    assert profile.path_running == {609: 27400, 608: 4700}
    assert profile.path_traffic == {(608, 609): 1, (609, 608): 1, (608, 708): 1}


@pytest.mark.parametrize("idle", [True, False])
@pytest.mark.parametrize("program", ["speck", "pipeline"])
def test_the_path_and_the_traffic_are_those_of_the_trace(compiled, program, idle):
    if program == "speck":
        image = compiled("speck.df").image
        session = random_session(image.signature, 3, Random(1))
    else:
        image, session = busy_image(), Session({}, tuple({"block": i} for i in range(5)))
    window, writes, profile = last_block(image, session, idle)
    assert profile.traffic == Counter((write.source, write.target) for write in writes)
    assert profile.path_running == walk_back(window, writes, image.instances[0][-1].node)
    assert (profile.path[0][1], profile.path[-1][2]) == (0, window.duration_ps)
    assert all(a[2] == b[1] for a, b in pairwise(profile.path))
    if idle:
        in_transfers = PORT_PS * sum(profile.path_traffic.values())
        assert sum(profile.path_running.values()) + in_transfers == window.duration_ps


def test_a_write_to_two_readers_counts_on_both_links():
    others = {607: node("@b @b", b=LEFT), 609: node("@b @b", b=RIGHT)}
    image = rig("@b | . | dup ! !b . | @b", a=RIGHT_OR_LEFT, others=others)
    window, _, profile = last_block(image, blocks(5)[0])
    assert profile.traffic == {(708, 608): 1, (608, 607): 1, (608, 609): 1, (608, 708): 1}
    assert sum(profile.path_running.values()) + 3 * PORT_PS == window.duration_ps


def test_a_long_run_loses_detail_and_keeps_its_totals():
    # Two nodes take turns, so that every transfer adds a burst and a step.
    echo = node("@b . . . | !b jump 0", b=RIGHT)
    code = "@b @p >r . | 99999 | ! @ . . | next 2 | !b jump 0"
    image, session = rig(code, a=RIGHT, others={609: echo}), blocks(7)[0]
    timed = run(image, [session])
    window = Interval(0, timed.block_times[0][0].end_ps)
    (profile,) = profiles(image, session, [window], idle=False)
    assert 8000 < sum(map(len, profile.bursts.values())) <= 16000
    assert 1000 < len(profile.path) <= 4000
    assert profile.traffic[608, 609] == profile.path_traffic[608, 609] == 100_000
    assert sum(awake for _, _, awake, *_ in profile.bursts[609]) == timed.awake_ps[609]


def test_a_window_must_run_forwards():
    with pytest.raises(ValueError, match="ends before it starts"):
        profiles(rig("@b !b jump 0"), blocks(1)[0], [Interval(5, 4)], idle=False)
