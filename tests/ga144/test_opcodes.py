"""What each opcode does, seen from the host."""

import random

import pytest

from dfc.backends.ga144.machine.simulate import run
from dfc.compiler.errors import SimulationError
from tests.ga144.rig import MASK, answers, blocks, rig


def compute(code, *words, reads=1, **state):
    """Push `words`, run `code`, and pop `reads` words."""
    program = "@b | " * len(words) + code + " | !b" * reads + " | @b"
    return answers(rig(program, sends=len(words), reads=reads, **state), *words)


@pytest.mark.parametrize(
    ("code", "before", "after"),
    [
        ("2*", [0x30001], [0x20002]),
        ("2/", [0x10003], [0x08001]),
        ("2/", [0x20002], [0x30001]),
        ("inv", [0x00FF0], [0x3F00F]),
        (". +", [MASK, 3], [2]),
        ("dup drop dup +", [21], [42]),
        ("and", [7, 0b1100, 0b1010], [7, 0b1000]),
        ("xor", [7, 0b1100, 0b1010], [7, 0b0110]),
        ("drop", [1, 2], [1]),
        ("dup", [1, 2], [1, 2, 2]),
        ("over", [1, 2], [1, 2, 1]),
        (">r >r | 2* r> r>", [1, 2, 3], [2, 2, 3]),
        ("a! a a", [0x3ABCD], [0x3ABCD, 0x3ABCD]),
        ("@p @p | 5 | 6", [1], [1, 5, 6]),
        ("a! ! @ .", [9, 50], [9]),
        ("dup a! !+ . | !+ a", [9, 50], [52]),
        ("a! !+ !+ @p | 50 | a! @+ @+ . | a", [8, 9, 50], [9, 8, 52]),
        ("b! !b @b @p | down | b!", [9, 0x3FE00 + 50], [9]),
        ("!p @p a! . | 0 | 2 | @", [77], [77]),
        ("a! ! @p . | 50 | a! @", [9, 0x3FE40 + 50], [9]),
        ("a! @+ drop . | a", [0x3F], [0x40]),
        ("a! @+ drop . | a", [0x1007F], [0x10000]),
        ("jump on | inv | on: .", [1], [1]),
        ("call f | call f | jump on | f: 2* ; | on: .", [1], [4]),
        ("call f | 2* ex | jump on | f: ex | inv ; | on: .", [1], [MASK - 2]),
        ("if on | inv | on: .", [0], [0]),
        ("if on | inv | on: .", [0x20000], [0x1FFFF]),
        ("-if on | inv | on: .", [0x1FFFF], [0x1FFFF]),
        ("-if on | inv | on: .", [0x20000], [0x1FFFF]),
        (">r >r | again: 2* next again | r>", [1, 3, 9], [16, 9]),
        (">r >r | 2* unext r>", [1, 3, 9], [16, 9]),
    ],
)
def test_op(code, before, after):
    assert compute(code, *before, reads=len(after))[::-1] == after


def test_eighteen_multiply_steps_give_a_signed_by_unsigned_product():
    rng = random.Random(0)
    edges = [0, 1, 0x1FFFF, 0x20000, MASK]
    pairs = [(s, a) for s in edges for a in edges]
    for s, a in pairs + [(rng.getrandbits(18), rng.getrandbits(18)) for _ in range(30)]:
        low, high = compute("a! @p @p . | 0 | 17 | >r | +* unext a", s, a, reads=2)
        assert high << 18 | low == (s - (s >> 17 << 18)) * a % (1 << 36)


def test_p9_carries_from_one_add_to_the_next():
    code = """@p dup . + | 0 | drop @b @b . | + @b @b . | + jump 0x5 | jump 0x6
              dup . + . | jump 0x208 | @p dup . + | 0 | !b !b !b . | @b"""
    image = rig(code, sends=4, reads=3, p=0x200)
    # The add outside P9 doubles the high limb, and neither uses nor changes the carry.
    assert answers(image, MASK, 3, MASK, 5) == [1, 10, 2]
    assert answers(image, 1, 3, 0x20000, 5) == [0, 10, 4]


def test_the_data_stack_holds_ten_and_then_repeats_eight():
    assert compute(".", *range(12), reads=19) == [*range(11, 1, -1), *range(9, 1, -1), 9]


def test_the_return_stack_holds_nine_and_then_repeats_eight():
    image = rig("@b | again: r> !b jump again", reads=18, rstack=tuple(range(9)))
    assert answers(image, 0) == [*range(8, -1, -1), *range(7, -1, -1), 7]


def test_p_wraps_from_the_top_of_ram():
    assert answers(rig("!b @b" + "| 0" * 62 + "| @b inv", p=0x7F), 1) == [MASK - 1]


@pytest.mark.parametrize("code", ["over", "drop drop drop", "r>", "a", "@p a! @ | 40"])
def test_what_is_undefined_is_noise_that_follows_the_seed(code):
    image = rig(f"@b | {code} | !b @b")
    seen = [answers(image, 0, seed=seed)[0] for seed in (0, 1, 2, 0)]
    assert len(set(seen)) == 3
    assert seen[0] == seen[3]


def test_the_carry_starts_as_noise():
    image = rig("@b dup . + | !b @b", p=0x200)
    assert {answers(image, 0, seed=seed)[0] for seed in range(20)} == {0, 1}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("@b dup +", "runs `\\+` before its operands have settled"),
        ("@b . . dup | +", "before its operands have settled"),
        ("@b dup dup +*", "runs `\\+\\*` before"),
        ("@b | jump 0x202 | +", "before its operands have settled"),
        ("@b | jump 0x202 | . +*", "with P9 set"),
        ("@b | jump 0xa9", "reads 0x0a9, which is in ROM"),
        ("@b @p a! . | 0xc0 | !", "writes to 0x0c0, which is in ROM"),
        ("@b @p a! . | 0x100 | @", "reads 0x100, which is neither a port nor the io register"),
        ("@b @p a! . | 0x155 | !", "neither a port"),
        ("@b @p a! . | right | !", "writes to node 609, which is not in the image"),
        ("@b | spin: jump spin", "ran away"),
    ],
)
def test_what_silicon_would_get_wrong_is_an_error(code, message):
    with pytest.raises(SimulationError, match=f"node 608 at 0x0.*{message}"):
        run(rig(code), blocks(1), budget=1_000_000)


@pytest.mark.parametrize("code", ["dup jump on | on: +", "dup dup if on | on: +", "dup | +"])
def test_a_nop_or_a_transfer_settles_an_add(code):
    assert compute(code, 4) == [8]
