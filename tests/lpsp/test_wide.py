"""Wide arithmetic as loops over limbs: results, sizes and refusals."""

import random
from dataclasses import replace
from functools import cache

import pytest

from dfc import bundled, dsl
from dfc.backends.lpsp import compile as pipeline
from dfc.backends.lpsp.machine import check as checker
from dfc.backends.lpsp.machine import simulate
from dfc.backends.lpsp.machine.check import check
from dfc.backends.lpsp.machine.isa import issued_commands, stored_words
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.values import Session
from tests.lpsp.test_codegen import DEFAULT, LONG, block_of, build, source, verified
from tests.lpsp.wide_programs import UNEVEN_TURNS, loop_program, wide_program

HOSTILE = simulate.Arbitration.HOSTILE


@pytest.fixture(autouse=True)
def limb_loops_alone(monkeypatch):
    """Otherwise a short program is also spelled out, and that image might be the one tested."""
    monkeypatch.setattr(pipeline, "_RIVAL_WORK", 0)
    monkeypatch.setattr(pipeline, "_MOST_EXPANDED_WORK", 0)


def example(name, entry, **params):
    return dsl.load(bundled.locate(name), params).graph(entry)


@cache
def proven(name, entry, **params):
    image = build(example(name, entry, **params))
    assert check(image) == ([], [])
    return image


def results(image, once, name, values):
    session = Session(once, tuple({name: value} for value in values))
    return simulate.run(image, [session], 1, HOSTILE)[0][0]


def size(image):
    return sum(map(stored_words, image.routines))


@pytest.mark.parametrize("seed", range(150 if LONG else 10))
def test_random_wide_programs_match_the_interpreter(seed):
    machine = replace(DEFAULT, entries=4) if seed % 5 == 4 else DEFAULT
    verified(source(wide_program(seed)), machine)


@pytest.mark.parametrize("modulus", [2**128 - 1, 2**127 + 1, 0xC5A3_0F11_9B, 3])
def test_exponentiation_matches_pow_at_the_edges(modulus):
    image = proven("rsa.df", "modexp", BITS=128)
    blocks = [0, 1, modulus - 1, random.Random(0).randrange(modulus)]
    for exponent in (0, 2**128 - 1, 0x1635060BA8C863C8EA45BD829E8989A9):
        found = results(image, {"modulus": modulus, "exponent": exponent}, "block", blocks)
        assert found == [pow(block, exponent, modulus) for block in blocks]


def test_the_private_operation_at_full_size_is_right_and_meets_its_aim(monkeypatch):
    # The proof follows under a hundredth of the commands.
    monkeypatch.setattr(checker, "_MOST_WORK", 200_000)
    image = proven("rsa.df", "crt")
    assert issued_commands(image.block, image.subroutines) > 20_000_000
    p, q, d = 2**512 - 569, 2**511 + 111, random.Random(0).getrandbits(1024)
    once = {"p": p, "q": q, "dp": d % (p - 1), "dq": d % (q - 1), "qinv": pow(q, -1, p)}
    found, times = simulate.run(image, [Session(once, ({"block": 3**600},))])
    assert found == [[pow(3**600, d, p * q)]]
    assert sum(times) <= 150e9


def test_a_scalar_multiplication_gives_the_published_point_and_meets_its_aim():
    image = proven("ecc163.df", "b163")
    x = 0x007E7162C48DCAB690AA9EF76D2ED066CEDAE33364
    y = 0x008CC32F4B5A88985C6E0C418E4ABE988D5375371D
    scalars = [0x025D594310681B01FD63333CDD4315E54E18FE2623, 0]
    assert results(image, {}, "scalar", scalars) == [x << 168 | y, 0]
    assert 2 * block_of(image).time_ps <= 15e9


def test_code_does_not_grow_with_the_turns_of_a_loop():
    def ladder(turns):
        return source(f"""
            cipher f(once m: u96, once e: u1024, x: u96) -> u96 {{
                var y = x
                for i in 0..{turns} {{
                    y = montmul(y, e[i] ? x : y, m)
                }}
                return y
            }}
        """)

    assert size(build(ladder(20))) == size(build(ladder(1000)))


@pytest.mark.parametrize("turn", UNEVEN_TURNS[1:])
def test_turns_that_differ_in_constants_and_shifts_share_their_code(turn):
    few, many = (source(loop_program(turn, turns)) for turns in (70, 250))
    image, x = build(few), random.Random(0).getrandbits(272)
    assert results(image, {}, "x", [x]) == interpret(few, Session({}, ({"x": x},)))
    assert size(build(many)) < 1.1 * size(image)


def test_every_operation_works_on_2048_bits():
    verified(
        source("""
            cipher f(a: u2048, b: u2048) -> u2048 {
                let m = b | 1 << 2047 | 1
                return a < b ? montmul(a, b >> 1, m) : submod(a >> 1, b >> 1, m)
            }
        """)
    )
    verified(source("cipher f(a: u2048, b: u2048) -> u2048 = gfmul(a * b, a + b, 1 << 2048 | 77)"))


def test_a_refusal_names_what_is_too_small():
    with pytest.raises(CompileError, match="block memory's 1,024 words") as refusal:
        build(example("rsa.df", "modexp", BITS=2048))
    assert "memories.block_words" in refusal.value.hint
    with pytest.raises(CompileError, match="store's 500 words"):
        build(example("rsa.df", "modexp", BITS=128), replace(DEFAULT, store_words=500))
    with pytest.raises(CompileError, match="a call inside a loop"):
        build(example("rsa.df", "modexp", BITS=128), replace(DEFAULT, nesting=1))
