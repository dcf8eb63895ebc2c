import random
from dataclasses import replace

import pytest

from dfc.backends.lpsp import _simulator
from dfc.backends.lpsp.machine.description_file import bundled_machine
from dfc.backends.lpsp.machine.isa import Unit
from dfc.backends.lpsp.machine.simulate import Arbitration, Simulator, measure
from dfc.backends.lpsp.machine.store import encode, lay_out
from dfc.compiler.errors import ImageError, SimulationError
from tests.lpsp.programs import compute, image_of


def run(block, extra="", x=0, **options):
    simulator = Simulator(image_of(block, extra), **{"arbitration": Arbitration.FIXED, **options})
    return simulator.block({"x": x}, timeline=1000)


def starts(block):
    return [(Unit(f.unit).name, f.start_ps / 1000) for f in run(block)[1].timeline()]


COMPUTING = [unit for unit in Unit if unit.operands and "READ" not in unit.name]


@pytest.mark.parametrize("unit", [u for u in COMPUTING if u is not Unit.WRITEREG], ids=str)
def test_each_command_computes_what_the_table_says(unit):
    rng = random.Random(unit)
    for size in unit.sizes:
        image = image_of(
            "\n".join(
                f"READREG.{s} #{s + 2} -> {unit.name}.0.{'abc'[s]}" for s in range(unit.operands)
            )
            + f"\n{unit.name}.0 u{size} -> WRITEREG.0.a\nWRITEREG.0 #1",
            "input a u32\ninput b u32\ninput c u32\nonce p u32\n"
            "write a 0..32 at 2\nwrite b 0..32 at 3\nwrite c 0..32 at 4\nwrite p 0..32 at 5\n"
            "session\nREADREG.0 #5 -> WRITEPOLY.0.a\nWRITEPOLY.0\nend",
        )
        simulator = Simulator(image)
        for _ in range(60):
            a, b, c = (
                rng.choice([rng.getrandbits(32), rng.randrange(40), 0, 2**32 - 1]) for _ in "abc"
            )
            poly = rng.getrandbits(32)
            simulator.session({"p": poly})
            result, _ = simulator.block({"x": 0, "a": a, "b": b, "c": c})
            assert result == compute(unit, size, [a, b, c][: unit.operands], poly)


def test_the_field_is_the_one_of_fips_197():
    poly = "WRITEPOLY.0 u8 #0x1b -> XOR2.0.a\nXOR2.0 #0x1b -> OR.0.a\nREADREG.0 #0 -> OR.0.b\n"
    inverse = poly + "OR.0 -> MULINV.0.a\nMULINV.0 u8 -> WRITEREG.0.a\nWRITEREG.0 #1"
    product = poly + "OR.0 -> GFMUL.0.a\nGFMUL.0 u8 #0x13 -> WRITEREG.0.a\nWRITEREG.0 #1"
    assert run(inverse, x=0x53)[0] == 0xCA
    assert run(product, x=0x57)[0] == 0xFE


def test_an_address_is_not_cut_to_the_size():
    block = "PUSHIMM.0 #300 -> READSBOX.0.a\nREADSBOX.0 u4 -> WRITEREG.0.a\nWRITEREG.0 #1"
    assert run(block, "sbox 300: a7")[0] == 7


def test_an_operand_may_arrive_before_its_command():
    block = "PUSHIMM.0 #9 -> WRITEREG.0.a\nloop 20\nPUSHIMM.1 #0\nend\nWRITEREG.0 #1"
    assert run(block)[0] == 9


def test_loops_and_calls_take_no_time():
    rolled = "PUSHIMM.0 #0 -> ADD.0.a\nloop 3\nloop 5\ncall 0\nend\nend\n"
    flat = "PUSHIMM.0 #0 -> ADD.0.a\n" + "ADD.0 #2 -> ADD.0.a\n" * 15
    tail = "ADD.0 #0 -> WRITEREG.0.a\nWRITEREG.0 #1"
    result, report = run(rolled + tail, "subroutine 0\nADD.0 #2 -> ADD.0.a\nend")
    assert (result, report.commands) == (30, 18)
    assert report.time_ps == run(flat + tail)[1].time_ps


def test_a_local_delivery_takes_a_cycle_and_a_crossing_two_and_an_edge():
    # Issued at 0, there at 5, fired at 8, done at 12; then 16, done at 20, across at 28.
    assert starts("PUSHIMM.0 #1 -> ROL.0.a\nROL.0 #1 -> ADD.0.a\nADD.0 #1") == [
        ("PUSHIMM", 8),
        ("ROL", 16),
        ("ADD", 32),
    ]


def test_issue_waits_for_its_entry():
    same = starts("MULINV.0 u8 #1\nMULINV.0 u8 #1\nMULINV.0 u8 #1\nPUSHIMM.0 #0")
    apart = starts("MULINV.0 u8 #1\nMULINV.1 u8 #1\nMULINV.2 u8 #1\nPUSHIMM.0 #0")
    assert [time for name, time in same if name == "MULINV"] == [10, 90, 170]
    assert ("PUSHIMM", 20) in apart
    assert ("PUSHIMM", 108) in same


def test_an_fu_fires_its_oldest_ready_command():
    _, report = run("MULINV.9 u8 #1\nMULINV.5 u4 #1\nMULINV.2 u4 #1\nMULINV.7 u4 #1")
    assert [firing.tag for firing in report.timeline()] == [9, 5, 2, 7]


def test_a_result_blocks_its_fu_while_its_slot_is_full():
    block = """
        MULINV.0 u32 #1 -> XOR2.0.b
        PUSHIMM.0 #1 -> XOR2.0.a
        XOR2.0
        PUSHIMM.0 #2 -> XOR2.0.a
        PUSHIMM.1 #3
        XOR2.0 #0
    """
    order = [name for name, _ in starts(block)]
    assert order == ["MULINV", "PUSHIMM", "PUSHIMM", "XOR2", "PUSHIMM", "XOR2"]


def test_the_global_network_carries_one_result_a_cycle():
    block = "PUSHIMM.0 #1 -> ADD.0.a, SUB.0.a\nADD.0 #0\nSUB.0 #0"
    slow = "machine\nformat = 'dfc-lpsp-machine/1'\nglobal_network.mhz = 25\n{}\nend"
    one = run(block, slow.format(""))[1]
    two = run(block, slow.format("global_network.results_per_cycle = 2"))[1]
    assert (one.crossings, one.time_ps - two.time_ps) == (2, 40_000)


def test_the_report_counts_busy_time():
    _, report = run("PUSHIMM.0 #1 -> ROL.0.a\nROL.0 #1 -> ADD.0.a\nADD.0 #1")
    assert (report.time_ns, report.deliveries, report.crossings) == (40, 2, 1)
    assert report.busy_ps == {Unit.PUSHIMM: 4000, Unit.ROL: 4000, Unit.ADD: 8000}
    assert (report.parallelism, report.use(Unit.ADD), report.use(Unit.MUL)) == (0.4, 0.2, 0)


CONTENDED = """
    loop 8
        READREG.0 #0 -> ADD.0.a, SUB.0.a
        PUSHIMM.0 #1 -> ADD.0.b, SUB.0.b
        ADD.0 -> XOR2.0.a
        SUB.0 -> XOR2.0.b
        XOR2.0 -> WRITEREG.0.a
        WRITEREG.0 #1
    end
"""


def test_a_random_start_moves_the_firings_but_data_does_not():
    def times(**options):
        return tuple(firing[:3] for firing in run(CONTENDED, **options)[1].timeline())

    assert len({times(seed=seed) for seed in range(10)}) == 1
    assert len({times(seed=seed, arbitration=Arbitration.RANDOM) for seed in range(10)}) > 1
    assert len({times(x=x, arbitration=Arbitration.RANDOM) for x in range(10)}) == 1


def test_the_timeline_is_bounded():
    _, block = measure(image_of(CONTENDED), timeline=5)
    assert (len(list(block.timeline())), block.commands) == (5, 48)


def test_what_is_not_preloaded_is_noise():
    for block in ("READREG.0 #9", "PUSHIMM.0 #0xffffffff -> GFMUL.0.a\nGFMUL.0 #31"):
        copy = block + " -> WRITEREG.0.a\nWRITEREG.0 #1"
        assert len({run(copy, seed=seed)[0] for seed in range(4)}) == 4


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (
            "MULINV.0 #1 -> ADD.0.a\nPUSHIMM.0 #1 -> ADD.0.a @mix:7\nADD.0 #0\nADD.0 #0",
            r"reused too early.*PUSHIMM.0 \(word 2, mix, line 7\) reached ADD.0.a before.*MULINV.0",
        ),
        ("PUSHIMM.0 #1 -> ADD.0.a\nADD.0", r"missing operand: ADD.0 \(word 2\) waits for ADD.0.b"),
        ("ADD.0 #1\nADD.0 #1\nPUSHIMM.0 #1 -> ADD.0.a", r"ADD.0 \(word 2\) cannot be issued"),
        ("PUSHIMM.0 #1 -> ADD.0.a", "buffer overrun: the run ends with operands"),
        (
            "loop 4\nPUSHIMM.0 #1 -> ADD.0.a\nend\nloop 4\nADD.0 #1\nend",
            "buffer overrun: PUSHIMM.0 .* blocks its FU, since ADD.0.a still holds",
        ),
        ("PUSHIMM.0 #1024 -> READREG.0.a\nREADREG.0", "READREG.0 .* past the end"),
        ("loop 4000000000\nloop 4000000000\nPUSHIMM.0 #0\nend\nend", "too many to simulate"),
    ],
)
def test_a_wrong_program_is_explained(block, message):
    with pytest.raises(SimulationError, match=message):
        run(block)


def test_the_host_does_not_mask_the_result():
    image = image_of("PUSHIMM.0 #256 -> WRITEREG.0.a\nWRITEREG.0 #1")
    image = replace(image, result=(replace(image.result[0], width=8),))
    with pytest.raises(SimulationError, match="more than 8 bits"):
        measure(image)


def test_a_tag_past_the_buffer_is_refused():
    image = replace(image_of("PUSHIMM.4 #0"), machine=replace(bundled_machine(), entries=4))
    with pytest.raises(ImageError, match="buffer overrun: tag 4"):
        Simulator(image)


def test_damaged_words_cannot_crash_the_core():
    good = b"".join(map(encode, lay_out(image_of(CONTENDED).routines)))
    rng, outcomes = random.Random(0), set()
    for _ in range(1500):
        store = bytearray(good)
        for _ in range(2):
            # The count's high bytes are spared, or a run could take hours.
            at = rng.choice([at for at in range(len(store)) if at % 12 not in (8, 9)])
            store[at] = rng.choice([rng.randrange(256), rng.randrange(24), 128 + rng.randrange(4)])
        try:
            outcome = _simulator.Processor(bundled_machine(), bytes(store), 0).run(1, 1, 10)
            outcomes.add(outcome["kind"] if isinstance(outcome, dict) else "ran")
        except ValueError:
            outcomes.add("refused")
    assert {"ran", "stuck", "refused"} <= outcomes
