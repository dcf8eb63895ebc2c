"""The boot stream and the serial driver, on the emulated chip without its terminal."""

from collections import defaultdict
from dataclasses import replace
from itertools import cycle, pairwise
from random import Random

import pytest

from dfc import ImageError
from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.board import driver, program, wire
from dfc.backends.ga144.board.replay import read_stream
from dfc.backends.ga144.board.stream import boot_stream
from dfc.backends.ga144.board.waves import Happening
from dfc.backends.ga144.machine.chip import IO_REGISTER, NODES, UP, neighbours, port_towards
from dfc.backends.ga144.machine.image import Node, Transfer
from dfc.backends.ga144.machine.isa import Op, decode
from dfc.backends.ga144.settings import Settings
from tests.board.chips import booted, settle
from tests.ga144.rig import node
from tests.product import tiny

EMPTY_CODE = driver.transfer_code((), {})
EMPTY_REQUEST = driver.request(EMPTY_CODE)


def words_in(answer):
    *marked, end = answer
    assert (end, set(marked[::4]) - {0}) == (1, set())
    return [int.from_bytes(marked[i : i + 3], "little") & 0x3FFFF for i in range(1, len(marked), 4)]


def confessor(number, rng, depth, return_depth):
    """Writes its stacks and all its RAM to io, then a word to a neighbour that never reads it."""
    through_a = number % 2
    store = "!" if through_a else "!b"
    code = [store] * depth + [f"r> {store}"] * return_depth
    code += ["@p b! @p .", "io", "0", "a! @p >r .", "63", "@+ !b unext"]
    code += ["@p a! ! .", str(port_towards(number, rng.choice(neighbours(number))))]
    words = node("|".join(code)).ram
    return Node(
        ram=(*(rng.getrandbits(18) for _ in range(64 - len(words))), *words),
        p=64 - len(words) | rng.choice([0, 0x200]),
        a=IO_REGISTER if through_a else rng.getrandbits(18),
        b=rng.getrandbits(9) if through_a else IO_REGISTER,
        stack=tuple(rng.getrandbits(18) for _ in range(depth)),
        rstack=tuple(rng.getrandbits(18) for _ in range(return_depth)),
    )


def full_chip():
    rng = Random(0)
    depths = {708: (3, 2), 608: (4, 7), 707: (2, 0), 709: (5, 1)}
    return {n: confessor(n, rng, *depths.get(n, (10, 9))) for n in NODES}


def start_of(loaded):
    return loaded.ram, loaded.p, loaded.a, loaded.b, loaded.stack, loaded.rstack, loaded.io


def test_a_word_on_the_line():
    assert wire.to_bytes([0xAE]) == bytes([0x52, 0xD4, 0xFF])  # BOOT-02


def test_every_word_register_and_stack_of_a_full_chip_arrives():
    nodes = full_chip()
    board = _simulator.Board(wire.MAX_BAUD, {}, seed=1)
    board.watch([708, 608, 705, 300, 1, 17, 700])
    settle(board, boot_stream(nodes))
    told, first_steps = defaultdict(list), {}
    for _, what, number, values in board.take_events():
        if what == Happening.IO_WRITE:
            told[number] += values
        elif what == Happening.STEP and values[0] < 64:
            first_steps.setdefault(number, values)
    for number, own in nodes.items():
        assert told[number] == [*own.stack[::-1], *own.rstack[::-1], *own.ram], number
    assert len(first_steps) == 7
    for number, (address, *_, a, b) in first_steps.items():
        assert (address, a, b) == (nodes[number].p % 64, nodes[number].a, nodes[number].b)


def test_a_stream_reads_back_as_its_nodes():
    sparse = {5: node("@b", 0x200, io=3), 717: Node((), 0x1D5, a=0), 708: node("@b", stack=(1,))}
    for nodes in (full_chip(), sparse):
        read = read_stream(boot_stream(nodes), "f.boot")
        assert {n: start_of(read[n]) for n in read} == {n: start_of(nodes[n]) for n in nodes}


def test_relays_keep_off_avoided_nodes_and_can_be_loaded_afterwards():
    hello = "@p !b @p . | 7 | right | b! @b"
    avoid = [608, 609, 607, 707]
    board = booted(boot_stream({408: node(hello)}, avoid), stepped=[])
    events = board.take_events()
    readers = {values[0] for _, what, _, values in events if what == Happening.TRANSFER}
    assert {709, 408} <= readers
    assert not readers & {*avoid}
    settle(board, boot_stream({709: node(hello)}))
    assert [e[2:] for e in board.take_events() if e[1] == Happening.IO_WRITE] == [(709, [7])]


def test_node_708_with_no_room_to_start_gives_a_note_and_no_stream():
    rng = Random(0)
    crowded = {n: confessor(n, rng, 10, 9) for n in (708, 707, 709, 608)}
    image = replace(tiny.image(), nodes=crowded, instances=())
    assert program.boot_file(image, Settings()) == {}
    assert "--avoid 708" in next(program.notes(image, Settings()))


@pytest.mark.parametrize("baud", [9600, 115200, 460800, 921600, 1000000])
def test_the_driver_makes_long_lists_of_transfers_with_all_neighbours(baud):
    """Each neighbour takes 20 words, slowly, and gives them back inverted."""
    code = """@p a! @p . | 32 | 19 | >r | in: @p >r | 5000 | unext | @b inv !+ . | next in
              @p a! @p . | 32 | 19 | >r | @+ !b unext | jump 0"""
    others = neighbours(708)
    nodes = {n: node(code, b=port_towards(n, 708)) for n in others}
    board = booted(boot_stream({708: driver.DRIVER, **nodes}), baud)
    words = [
        0,
        0x3FFFF,
        *(Random(baud).getrandbits(18 * 58) >> 18 * i & 0x3FFFF for i in range(58)),
    ]
    sends = [Transfer(n, True, word) for n, word in zip(cycle(others), words)]
    reads = [Transfer(n, False, name="result") for n in others for _ in range(20)]
    got, mirror = [], driver.Mirror()
    for batch in driver.batches(sends + reads):
        code = driver.transfer_code(batch, {})
        *read, checksum, pattern = words_in(settle(board, driver.request(code)))
        assert [checksum, pattern] == mirror.expect(code, (), read)
        got += read
    assert [~word & 0x3FFFF for word in got] == [*words[::3], *words[1::3], *words[2::3]]


def test_a_request_without_a_checksum():
    """As docs/board.md spells it out: 34 words of code, from address 30."""
    board = booted(program.boot_bytes(tiny.image(), Settings()))
    code = "@p a! @p . | down | 1 | ! @p ! . | 5" + " | ." * 21
    code += "| @p ! @p . | 0 | 6 | ! @p . . | 0 | call 19 | jump 0 | ."
    request = wire.to_bytes(wire.frame(28, 30, node(code).ram))
    assert len(request) == 3 * (3 + 34)
    assert [settle(board, request) for _ in range(2)] == [b"\0\3\0\0\1"] * 2


def test_the_driver_drops_what_the_wake_pin_gives_at_once():
    board = booted(boot_stream({708: driver.DRIVER}), stepped=[708])
    last_step = [e for e in board.take_events() if e[1] == Happening.STEP][-1]
    _, word, *_, a, _ = last_step[3]
    assert (a, decode(word).ops[:2]) == (UP, (Op.FETCH, Op.DROP))


@pytest.mark.parametrize("boot_node", [200, 300, 1, 701])
def test_a_boot_node_is_focused_before_its_neighbours_write_to_it(boot_node):
    """Each writes `jump 63` at once. The boot node shows on io that it takes that for data."""
    others = neighbours(boot_node)
    nodes = {n: node("!b @b", b=port_towards(n, boot_node), stack=(0x1003F,)) for n in others}
    reads = (f"@p a! @ . | {port_towards(boot_node, n)} | !b" for n in others)
    nodes[boot_node] = node("|".join(reads) + "| @")
    events = booted(boot_stream(nodes), stepped=[]).take_events()
    shown = [e[3][0] for e in events if e[1:3] == (Happening.IO_WRITE, boot_node)]
    assert shown == [0x1003F] * len(others)


def test_a_stream_that_blocks_loses_words_as_on_a_chip():
    def answer(turns):
        stall = [*node(f"call down | @p >r | {turns} | unext | . | .").ram]
        head = wire.to_bytes(wire.frame(wire.READ_FRAME, port_towards(708, 608), stall))
        board = _simulator.Board(wire.DEFAULT_BAUD, {}, seed=1)
        board.send(head + boot_stream({708: driver.DRIVER}) + EMPTY_REQUEST)
        board.run(1_000_000)
        return board.take_received()

    assert words_in(answer(100)) == driver.Mirror().expect(EMPTY_CODE, (), ())
    assert answer(100_000) != answer(100)


def test_bytes_may_come_one_at_a_time():
    board = booted(b"")
    data = program.boot_bytes(tiny.image(), Settings()) + EMPTY_REQUEST
    answer = b"".join(settle(board, bytes([byte])) for byte in data)
    assert words_in(answer) == driver.Mirror().expect(EMPTY_CODE, (), ())


def test_a_stream_that_is_sent_in_a_circle_is_refused():
    def passed_on(word, way):
        words = [word]
        for here, there in reversed([*pairwise(way)]):
            words = [
                *node(f"@p a! @p . | {port_towards(here, there)} | {len(words) - 1}").ram,
                *node(">r | @p ! unext").ram,
                *words,
            ]
        return words

    words = passed_on(0, [608, 508, 509, 609, 608])
    stream = wire.to_bytes(wire.frame(wire.COLD, port_towards(708, 608), words))
    with pytest.raises(ImageError, match="608 is sent a word while it is writing"):
        read_stream(stream, "f.boot")


def test_a_boot_file_with_any_bit_flipped_is_refused():
    stream = program.boot_bytes(tiny.image(), Settings())
    assert read_stream(stream, "f.boot").keys() == {608, 708}
    for bit in range(8 * len(stream)):
        damaged = bytearray(stream)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ImageError, match="damaged"):
            read_stream(bytes(damaged), "f.boot")
    for length in range(len(stream)):
        with pytest.raises(ImageError, match="damaged"):
            read_stream(stream[:length], "f.boot")
    with pytest.raises(ImageError, match="version 2"):
        read_stream(wire.to_bytes([wire.READ_FRAME, 0xDFC2, 0]) + stream[9:], "f.boot")


def test_damaged_streams_with_no_checksum_are_refused_or_survived():
    stream, rng = boot_stream({**tiny.image().nodes, 708: driver.DRIVER}), Random(0)
    for length in range(len(stream)):
        with pytest.raises(ImageError, match="damaged"):
            read_stream(stream[:length], "f.boot")
    refused = 0
    for seed in range(200):
        damaged = bytearray(stream)
        damaged[rng.randrange(len(stream))] ^= 1 << rng.randrange(8)
        try:
            read_stream(bytes(damaged), "f.boot")
        except ImageError:
            refused += 1
        board = _simulator.Board(wire.MAX_BAUD, {}, seed)
        board.send(bytes(damaged) + rng.randbytes(30))
        board.run(100_000)
    assert refused > 50
