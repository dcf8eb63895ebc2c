import os
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

from dfc.backends.lpsp.machine import check as checker
from dfc.backends.lpsp.machine.check import check
from dfc.backends.lpsp.machine.isa import Call, Loop, Unit
from dfc.backends.lpsp.machine.ranges import Range, result_of
from dfc.backends.lpsp.machine.simulate import Arbitration, Simulator
from dfc.compiler.errors import SimulationError
from tests.lpsp.programs import WORDS, compute, image_of, memory_after, random_image

SCALE = 20 if os.environ.get("DFC_LONG") else 1

# By name: a block, and what the checker says of it.
WRONG = {
    "a tag reused too early": (
        "READREG.0 #0 -> ADD.0.a\nADD.0 #1\nPUSHIMM.0 #1 -> ADD.0.a\nADD.0 #1",
        r"reused too early.*PUSHIMM.0 \(word 3\) may reach ADD.0.a before.*READREG.0 \(word 1\)",
    ),
    "two entries of one FU that race": (
        "PUSHIMM.0 #0 -> ADD.0.a\nADD.0 #1\nPUSHIMM.1 #1 -> ADD.0.a\nADD.0 #1",
        "reused too early",
    ),
    "a race from one turn to the next": (
        "loop 1000000\nREADREG.0 #0 -> OR.0.a\nOR.0 #0\nPUSHIMM.0 #1 -> OR.0.a\nOR.0 #0\nend",
        "reused too early",
    ),
    "a slot sent to again and again": (
        "loop 4\nPUSHIMM.0 #1 -> ADD.0.a\nend\nloop 4\nADD.0 #1\nend",
        "buffer overrun: PUSHIMM.0 .* sends to ADD.0.a",
    ),
    "an operand left over": ("PUSHIMM.0 #1 -> ADD.0.a", "buffer overrun: nothing takes"),
    "a missing operand": (
        "PUSHIMM.0 #1 -> ADD.0.a\nADD.0",
        r"missing operand: ADD.0 \(word 2\) needs ADD.0.b",
    ),
    "an operand issued too late": (
        "ADD.0 #1\nADD.0 #1\nPUSHIMM.0 #1 -> ADD.0.a",
        r"ADD.0 \(word 2\) is never issued",
    ),
    "a circle": ("ADD.0 #1 -> SUB.0.a\nSUB.0 #1 -> ADD.0.a", "ADD.0 .* SUB.0 .* in a circle"),
    "an FU that blocks itself": (
        """
        MULINV.0 #1 -> ROL.1.a
        PUSHIMM.0 #1 -> ROL.0.a
        ROL.0 #1 -> ADD.0.a
        ROL.1 #1 -> ADD.0.b
        ADD.0
        PUSHIMM.0 #1 -> ROL.0.a
        ROL.0 #1 -> ADD.0.a
        ADD.0 #0
        """,
        r"(?s)deadlock is possible.*ROL.0 \(word 7\) may block.*needs ROL.1 \(word 4\)",
    ),
    "two FUs that block each other": (
        """
        MULINV.0 #1 -> ROL.1.a, ROR.1.a
        PUSHIMM.0 #1 -> ROL.0.a, ROR.0.a
        ROL.0 #1 -> ADD.0.a
        ROR.0 #1 -> SUB.0.a
        ROL.1 #1 -> SUB.0.b
        ROR.1 #1 -> ADD.0.b
        ADD.0
        SUB.0
        PUSHIMM.0 #1 -> ROL.0.a, ROR.0.a
        ROL.0 #1 -> ADD.0.a
        ROR.0 #1 -> SUB.0.a
        ADD.0 #0
        SUB.0 #0
        """,
        r"(?s)deadlock is possible.*ROR.0 .* needs ROL.1 .*ROL.0 .* needs ROR.1",
    ),
    "a read before its write": (
        "PUSHIMM.0 #1 -> WRITEREG.0.a\nWRITEREG.0 #5\nREADREG.0 #5",
        r"READREG.0 \(word 3\) may overtake WRITEREG.0 \(word 2\)",
    ),
    "a write before a read": (
        "READREG.0 #5\nPUSHIMM.0 #1 -> WRITEREG.0.a\nWRITEREG.0 #5",
        "WRITEREG.0 .* may overtake READREG.0",
    ),
    "two writes": (
        "PUSHIMM.0 #1 -> WRITEREG.0.a, WRITEREG.1.a\nWRITEREG.0 #5\nWRITEREG.1 #5",
        "WRITEREG.1 .* may overtake WRITEREG.0",
    ),
    "a product before its polynomial": (
        "WRITEPOLY.0 #27\nPUSHIMM.0 #1 -> GFMUL.0.a\nGFMUL.0 #3",
        "GFMUL.0 .* may overtake WRITEPOLY.0 .* polynomial register",
    ),
    "a lookup that may hit a write": (
        "PUSHIMM.0 #1 -> WRITEREG.0.a\nWRITEREG.0 #15\nREADREG.0 u4 #0 -> READREG.1.a\nREADREG.1",
        "READREG.1 .* may overtake WRITEREG.0",
    ),
    "an address past the end": ("PUSHIMM.0 #1024 -> READREG.0.a\nREADREG.0", "past the end"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_program_is_refused(name):
    block, message = WRONG[name]
    faults, _ = check(image_of(block))
    assert len(faults) == 1
    assert faults[0].startswith("in the block: ")
    assert re.search(message, faults[0])


@pytest.mark.parametrize("name", ["an FU that blocks itself", "two FUs that block each other"])
def test_a_possible_deadlock_happens(name):
    with pytest.raises(SimulationError, match="blocks its FU"):
        Simulator(image_of(WRONG[name][0])).block({"x": 0})


RIGHT = {
    "a tag reused after its taker": "PUSHIMM.0 #1 -> ADD.0.a\nADD.0 #1 -> SUB.0.a\n"
    "SUB.0 #1 -> ADD.0.a\nADD.0 #1",
    "one entry that feeds one slot": "loop 4000000000\nPUSHIMM.0 #1 -> ADD.0.a\nADD.0 #1\nend",
    "a taker issued before its sender": "ADD.0 #1\nPUSHIMM.0 #1 -> ADD.0.a",
    "a write proven by an issue": "PUSHIMM.0 #1 -> WRITEREG.0.a\nWRITEREG.0 #5 -> REPLICATE.0.a\n"
    "REPLICATE.0\nREPLICATE.0 #0\nREADREG.0 #5",
    "a read that waits for a write": "PUSHIMM.0 #5 -> WRITEREG.0.a\nWRITEREG.0 #5 -> READREG.0.a\n"
    "READREG.0",
    "a lookup that is out of a write's reach": "PUSHIMM.0 #1 -> WRITEREG.0.a\nWRITEREG.0 #16\n"
    "READREG.0 u4 #0 -> READREG.1.a\nREADREG.1",
    "a masked lookup above a base": "PUSHIMM.0 #1 -> WRITEREG.0.a\nWRITEREG.0 #15\n"
    "READREG.0 #0 -> NAND.0.a\nNAND.0 #7 -> NAND.1.a, NAND.1.b\nNAND.1 -> OR.0.a\n"
    "OR.0 #16 -> READREG.1.a\nREADREG.1",
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_is_accepted(name):
    assert check(image_of(RIGHT[name])) == ([], [])


def copying(source, target, turns, step=1):
    """For a billion rounds, reads `turns` words and writes as many, with no order between."""
    return image_of(f"""
        loop 1000000000
            PUSHIMM.0 #{source} -> ADD.0.a
            PUSHIMM.1 #{target} -> ADD.1.a
            loop {turns}
                ADD.0 #1 -> ADD.0.a, READREG.0.a
                ADD.1 #{step} -> ADD.1.a, WRITEREG.0.b
                READREG.0
                PUSHIMM.2 #0 -> WRITEREG.0.a
                WRITEREG.0
            end
            ADD.0 #0 -> OR.0.a
            ADD.1 #0 -> OR.0.b
            OR.0 -> REPLICATE.0.a
            REPLICATE.0
            REPLICATE.0 #0
        end
    """)


def test_stepped_addresses_are_followed_through_huge_loops():
    assert check(copying(100, 400, 200)) == ([], [])
    assert check(copying(100, 110, 200)) == ([], [])  # the ranges overlap, but never at one time
    for wrong in (copying(100, 100, 200), copying(100, 101, 200), copying(200, 100, 200, step=2)):
        assert "may overtake" in check(wrong)[0][0]


POINTER = "READREG.0 #9 -> READREG.1.a\nREADREG.1\nPUSHIMM.0 #1 -> WRITEREG.0.a\nWRITEREG.0 #20"


def test_a_preloaded_address_counts_only_if_nothing_writes_it():
    assert check(image_of(POINTER, "memory 9: 15")) == ([], [])
    assert check(image_of(POINTER, "memory 9: 14"))[0]
    session = "session\nPUSHIMM.0 #20 -> WRITEREG.0.a\nWRITEREG.0 #9\nend"
    assert check(image_of(POINTER, f"memory 9: 15\n{session}"))[0]
    assert check(image_of(POINTER, "memory 9: 15\ninput y u8\nwrite y 0..8 at 9"))[0]


def test_work_past_the_budget_is_left_undecided(monkeypatch):
    monkeypatch.setattr(checker, "_MOST_WORK", 100)
    faults, undecided = check(image_of("loop 5\n" * 4 + "PUSHIMM.0 #0\n" + "end\n" * 4))
    assert (faults, len(undecided)) == ([], 1)


def test_a_range_holds_every_result():
    rng, turns = random.Random(0), (5, 3)

    def operand():
        low = rng.choice([0, 0, rng.randrange(33), 1 << rng.randrange(32), rng.getrandbits(31)])
        low = (1 << rng.randrange(33)) - 1 if rng.random() < 0.15 else low
        steps = rng.choice([(), (), (), (1,), (16,), (256, 1), (0, -4)])
        return Range(low, low + rng.choice([0, 0, 0, 1, 15, 255, 70000]), steps)

    def offset(value, turn):
        return sum(step * t for step, t in zip(value.steps, turn, strict=False))

    units = [unit for unit in Unit if unit.operands and "READ" not in unit.name]
    for _ in range(8000 * SCALE):
        unit = rng.choice(units)
        size, operands = rng.choice(unit.sizes), [operand() for _ in range(unit.operands)]
        turn = [rng.randrange(count) for count in turns]
        values = [
            (rng.choice([o.low, o.high, rng.randint(o.low, o.high)]) + offset(o, turn)) % 2**32
            for o in operands
        ]
        result = result_of(unit, size, operands, turns)
        value = compute(unit, size, values, poly=27) - offset(result, turn)
        assert result.low <= value <= result.high, (unit, size, operands)


def outcomes(image, runs):
    found = set()
    for seed in range(runs):
        simulator = Simulator(image, seed, Arbitration.HOSTILE if seed else Arbitration.FIXED)
        try:
            simulator.block({})
            found.add(tuple(map(simulator.read, range(WORDS))))
        except SimulationError:
            return {"fault"}
    return found


def test_an_accepted_program_has_one_outcome_under_every_arbitration(monkeypatch):
    # With no second try, each loop stands or falls by the induction.
    monkeypatch.setattr(checker, "_MOST_UNROLLED", 0)
    verdicts = Counter()
    for seed in range(600 * SCALE):
        image = random_image(seed)
        faults, undecided = check(image)
        assert not undecided
        verdicts[not faults] += 1
        if not faults:
            memory = memory_after(image)
            assert outcomes(image, 12) == {tuple(memory[a] for a in range(WORDS))}, seed
            with monkeypatch.context() as patch:
                patch.setattr(checker, "_SHORT_LOOP", 100)
                assert check(image) == ([], []), seed
    assert min(verdicts[True], verdicts[False]) > 100


def outlined(image, rng):
    """The same commands, with runs of them moved into subroutines at random."""
    subroutines = []

    def cut(code):
        items = [Loop(i.count, cut(i.body)) if isinstance(i, Loop) else i for i in code]
        start = rng.randrange(len(items))
        end = rng.randint(start + 1, len(items))
        subroutines.append(tuple(items[start:end]))
        return (*items[:start], Call(len(subroutines) - 1), *items[end:])

    return replace(image, block=cut(image.block), subroutines=tuple(subroutines))


def test_moving_commands_into_subroutines_changes_no_verdict():
    for seed in range(300 * SCALE):
        image = random_image(seed)
        faults, undecided = check(outlined(image, random.Random(seed)))
        assert (bool(faults), undecided) == (bool(check(image)[0]), []), seed


def test_a_subroutine_is_followed_once_for_all_its_calls():
    levels = "".join(f"subroutine {n}\n" + f"call {n + 1}\n" * 20 + "end\n" for n in range(7))
    image = image_of("call 0", f"{levels}subroutine 7\nPUSHIMM.0 #1\nend")
    assert check(image) == ([], [])


def test_a_subroutine_is_judged_anew_after_other_commands():
    reader = "subroutine 0\nREADREG.0 #5\nREADREG.0 #6\nend"
    write = "PUSHIMM.0 #1 -> WRITEREG.0.a\nWRITEREG.0 #"
    assert check(image_of(f"call 0\ncall 0\n{write}7\ncall 0", reader)) == ([], [])
    assert "may overtake" in check(image_of(f"call 0\ncall 0\n{write}5\ncall 0", reader))[0][0]
