"""Ports, time, energy, hosts and the ways a run can end."""

import _thread
import signal
import threading
from dataclasses import replace
from itertools import pairwise

import pytest

from benchmarks.busy_chip import busy_image
from dfc.backends.ga144.machine.chip import DOWN, IO_REGISTER, LEFT, RIGHT, UP
from dfc.backends.ga144.machine.image import Host, Image, Transfer
from dfc.backends.ga144.machine.simulate import HaltedError, Write, measure, run
from dfc.compiler.errors import ImageError, SimulationError, UsageError
from dfc.compiler.ir.values import Session
from tests.ga144.rig import MASK, answers, blocks, node, rig

RIGHT_OR_LEFT = 0x1F5


def duration(code, **state):
    return run(rig(code, **state), blocks(1)).block_times[0][0].duration_ps


def test_the_worked_example_of_the_timing_model():
    code = "@p . . . | 1 | dup 2* . + | @ drop . . | !b jump 0"
    with pytest.raises(HaltedError) as caught:
        run(rig(code, a=0, b=IO_REGISTER), blocks(0), trace=True, budget=64_000)
    assert {b.time_ps - a.time_ps for a, b in pairwise(caught.value.trace)} == {37750}


@pytest.mark.parametrize(
    ("code", "ps"),
    [
        (". . . .", 4 * 1500 + 1200),
        ("@ . . .", 5100 + 3 * 1500 + 1200),
        (". @ . .", 5100 + 3 * 1500 + 2200),
        ("@ . ! .", 2 * 5100 + 2 * 1500 + 3200),
        (". . . @p | 0", 5100 + 3 * 1500 + 4300),
        ("unext . . .", 3 * 2400 + 3 * 1500 + 1200),
        (". . . unext", 3 * (3 * 1500 + 2400) + 4300),
        ("jump on | on:", 5200),
        (". if on | on:", 1500 + 5200),
        (". -if on | on:", 1500 + 5200),
        ("again: next again", 3 * 5200),
    ],
)
def test_the_time_of_a_word(code, ps):
    state = {"a": 60, "rstack": (2,)}
    assert duration(f"@b | {code} | !b @b", **state) - duration("@b | !b @b", **state) == ps


def test_a_relay_takes_13_ns_a_word():
    image = rig("@b !b unext", rstack=(99,))
    times = run(image, blocks(1, 2, 3)).block_times[0]
    assert [time.start_ps for time in times] == [4300, 17300, 30300]


def test_both_ends_resume_after_the_later_one_arrives():
    slow = node(". . . . | . . . . | . . . . | @b inv !b . | @b", b=RIGHT)
    outcome = run(rig("@b ! @ . | !b @b", a=RIGHT, others={609: slow}), blocks(5), trace=True)
    assert outcome.trace == (
        Write(9600, 708, 608, 5, source_waited_ps=4300, target_waited_ps=0),
        Write(31200, 608, 609, 5, source_waited_ps=16300, target_waited_ps=0),
        Write(38000, 609, 608, MASK - 5, source_waited_ps=0, target_waited_ps=1500),
        Write(48000, 608, 708, MASK - 5, source_waited_ps=0, target_waited_ps=33100),
    )
    assert outcome.awake_ps == {608: 30200, 609: 42700, 708: 10600}
    assert outcome.instructions == 6 + 17


def test_a_neighbour_executes_from_its_port():
    code = "@p ! @b . | @p a! @ !p | ! @ !b . | jump 0"
    image = rig(code, a=UP, others={508: node("10 | 20 | 30", p=UP)})
    assert run(image, blocks(2, 0, 1)).results == ((30, 10, 20),)


def test_unext_loops_at_a_port_without_fetching():
    code = "@p ! . . | @+ !p unext | @b @ @ . | @ !b !b . | !b @b"
    table = node("10 | 20 | 30", p=UP, a=0, rstack=(2,))
    assert answers(rig(code, reads=3, a=UP, others={508: table}), 0) == [30, 20, 10]


def writer(value, port, delay):
    return node(f". unext | @p !b @b . | {value}", b=port, rstack=(delay,))


@pytest.mark.parametrize(("delays", "order"), [((20, 50), [7, 9]), ((50, 20), [9, 7])])
def test_a_multiport_read_takes_whoever_writes_first(delays, order):
    others = {607: writer(7, LEFT, delays[0]), 609: writer(9, RIGHT, delays[1])}
    image = rig("@b @ !b . | @ !b @b", reads=2, a=RIGHT_OR_LEFT, others=others)
    assert answers(image, 0) == order


def test_two_writers_facing_a_multiport_read_are_an_error():
    others = {607: writer(7, LEFT, 0), 609: writer(9, RIGHT, 0)}
    with pytest.raises(SimulationError, match="both 607 and 609 are writing"):
        answers(rig("@b | . | . | @ !b @b", a=RIGHT_OR_LEFT, others=others), 0)


@pytest.mark.parametrize(
    ("delays", "served"), [((0, 0), {607, 609}), ((0, 90), {607}), ((90, 50), {609})]
)
def test_a_multiport_write_serves_all_who_wait_or_else_the_first(delays, served):
    others = {
        number: node(". unext | @b @b", b=port, rstack=(delay,))
        for number, port, delay in zip((607, 609), (LEFT, RIGHT), delays, strict=True)
    }
    image = rig("@b | . | dup ! !b . | @b", a=RIGHT_OR_LEFT, others=others)
    trace = run(image, blocks(5), trace=True).trace
    assert {write.target for write in trace if write.source == 608} == served | {708}


def test_the_io_register_shows_what_neighbours_are_doing_at_that_time():
    others = {609: writer(9, RIGHT, 30), 607: node("@b", b=LEFT)}
    code = "@b @ . . | . unext | @ !b !b . | @b"
    late, early = answers(rig(code, reads=2, a=IO_REGISTER, rstack=(60,), others=others), 0)
    # Right, down, left, up: idle then writing; the host reading; reading; left as reset.
    assert (early >> 9 & 0xFF, late >> 9 & 0xFF) == (0b10_00_00_00, 0b11_00_00_00)


def test_a_node_may_poll_for_its_host():
    code = "poll: @ 2* 2* . | 2* 2* -if poll | @b !b jump poll"
    assert run(rig(code, a=IO_REGISTER), blocks(3, 4)).results == ((3, 4),)


def test_a_port_at_the_edge_is_an_error():
    with pytest.raises(SimulationError, match=r"node 000 .* faces the edge"):
        answers(rig("@b !b @b", others={0: node("@b", b=LEFT)}), 0)


def test_a_deadlock_names_who_waits_for_whom():
    with pytest.raises(SimulationError) as caught:
        answers(rig("@b !", a=RIGHT, others={609: node(". | !b", b=RIGHT)}), 0)
    assert caught.value.message.splitlines() == [
        "deadlock:",
        "  host 708 waits to read from 608",
        "  node 608 at 0x000 waits to write to 609",
        "  node 609 at 0x001 waits to write to 608",
    ]
    with pytest.raises(SimulationError, match="node 508 is not in the image"):
        answers(rig("@b @", a=UP), 0)


def chatter():
    return rig("! jump 0", a=RIGHT, others={609: node("@b jump 0", b=RIGHT)})


def test_nodes_that_talk_for_ever_run_out_of_budget():
    with pytest.raises(SimulationError, match="over 100000 instructions with no word to or from a"):
        answers(chatter(), 0, budget=100_000)


def test_ctrl_c_from_another_thread_stops_a_run(request):
    # A shell starts its background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    timer = threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        answers(chatter(), 0)


def test_running_ahead_changes_nothing():
    image = busy_image()
    sessions = [Session({}, tuple({"block": 7919 * i} for i in range(20)))] * 2
    for idle in (False, True):
        ahead = run(image, sessions, idle=idle, trace=True)
        assert ahead == run(image, sessions, idle=idle, trace=True, in_time_order=True)
        assert len(ahead.trace) == 143 * 40


def test_a_pipeline_holds_many_blocks_unless_each_waits_for_an_idle_chip():
    session = Session({}, ({"block": 1}, {"block": 2}))
    first, second = run(busy_image(), [session]).block_times[0]
    assert second.start_ps < first.end_ps
    first, second = run(busy_image(), [session], idle=True).block_times[0]
    assert second.start_ps > first.end_ps


def keyed(host=708, code="@b if block | @b a! jump 0 | block: @b a xor . | !b jump 0"):
    """Xors each block with the session's key."""
    worker = host - 100
    session = (Transfer(worker, True, 1), Transfer(worker, True, name="k", width=8))
    block = (
        Transfer(worker, True, 0),
        Transfer(worker, True, name="x", width=8),
        Transfer(worker, False, name="result", width=8),
    )
    return Image({worker: node(code, b=DOWN)}, ((Host(host, session, block),),))


def together(first, second):
    return Image({**first.nodes, **second.nodes}, first.instances + second.instances)


def test_sessions_follow_each_other_without_a_reboot():
    two = ({"x": 1}, {"x": 2})
    sessions = [Session({"k": 0x10}, two), Session({"k": 0}, ()), Session({"k": 0x20}, two)]
    outcome = run(keyed(), sessions)
    assert outcome.results == ((0x11, 0x12), (), (0x21, 0x22))
    assert all(a.end_ps < b.start_ps for a, b in pairwise(outcome.session_times))
    assert outcome.session_times[2].end_ps == outcome.block_times[2][1].end_ps


def test_figures():
    session = Session({"k": 1}, ({"x": 2},))
    block_ps = 5300 + 5200 + (5300 + 4500 + 1200) + 5300
    session_ps = 5300 + 5200 + 5300 + 1500 + 5200
    awake_ps = block_ps + 5200 + 3 * 5300
    one = measure(keyed(), session)
    assert (one.latency_ns, one.nodes) == (block_ps / 1000, 2)
    assert one.cold_latency_ns == (session_ps + block_ps) / 1000
    assert one.throughput_mbps == pytest.approx(8e6 / (block_ps + 5200))
    assert one.energy_nj == pytest.approx((6.8 * awake_ps + 144 * 90e-6 * block_ps) / 1e6)
    assert one.energy_low_nj == pytest.approx((4.5 * awake_ps + 144 * 90e-6 * block_ps) / 1e6)

    two = measure(together(keyed(), keyed(705)), session)
    assert (two.latency_ns, two.nodes) == (one.latency_ns, 4)
    assert two.throughput_mbps == pytest.approx(2 * one.throughput_mbps)
    assert two.energy_nj == pytest.approx(one.energy_nj, rel=0.01)


def test_instances_must_agree():
    wrong = keyed(705, "@b if block | @b a! jump 0 | block: @b !b jump 0")
    with pytest.raises(SimulationError, match="hosts 708 and 705 give different results"):
        run(together(keyed(), wrong), [Session({"k": 1}, ({"x": 2},))])


def test_a_result_word_may_have_nothing_above_its_width():
    wide = keyed(code="@b if block | @b a! jump 0 | block: @b inv !b . | jump 0")
    with pytest.raises(SimulationError, match="bits set above its width of 8"):
        run(wide, [Session({"k": 1}, ({"x": 2},))])


def test_a_missing_input_or_a_malformed_image_is_refused():
    with pytest.raises(UsageError, match="needs a value for 'k'"):
        run(keyed(), blocks(1))
    image = rig("@b !b @b")
    with pytest.raises(ImageError, match="65 words"):
        run(replace(image, nodes={608: replace(image.nodes[608], ram=(0,) * 65)}), blocks(1))
