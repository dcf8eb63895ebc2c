"""What each simulator counts, and that its short cuts change nothing."""

from random import Random

import numpy as np
import pytest

import dfc
from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.tracing import tracer
from dfc.compiler.verify.sampling import random_session
from tests.ga144.rig import blocks, rig

MODELS = ["weight", "distance"]


def levels_by_op(image, model, x):
    (session,) = blocks(x)
    made = tracer(image, model, session)
    levels = made.run(session, 0).levels
    return [(site.place.split()[1], level) for site, level in zip(made.steps, levels, strict=True)]


def runs_of(compiled, count):
    signature, rng = compiled.backend.signature(compiled.image), Random(1)
    return [(random_session(signature, 1, rng), seed) for seed in range(count)]


def test_weight_is_that_of_the_word_moved():
    assert levels_by_op(rig("@b 2* inv . | !b jump 0"), "weight", 0b10110) == [
        ("@b", 3),
        ("2*", 3),
        ("inv", 15),
        (".", 0),
        ("!b", 15),
        ("jump", 0),
    ]


def test_distance_is_what_flips_in_registers_and_links():
    image = rig("@b 2* inv . | !b jump 0", stack=(0,) * 10)
    assert levels_by_op(image, "distance", 0b10110) == [
        ("@b", 3 + 3),  # the link and T
        ("2*", (0b10110 ^ 0b101100).bit_count()),
        ("inv", 18),
        (".", 0),
        ("!b", (0b10110 ^ 0b101100 ^ 0x3FFFF).bit_count() + 15),
        ("jump", 0),
    ]


def test_distance_counts_the_word_of_ram_that_is_overwritten():
    image = rig("@b dup ! . | !b jump 0 | 0x3", a=2, stack=(0,) * 10)
    assert dict(levels_by_op(image, "distance", 0b110))["!"] == 2 + 2  # RAM and S


def test_each_lookup_has_its_own_steps_whichever_bank_serves_it(compiled):
    aes = compiled("aes.df")
    runs = runs_of(aes, 8)
    made = aes.backend.tracer(aes.image, "weight", runs[0][0])
    levels = np.array([list(trace.levels) for trace in made.run_many(runs)])
    assert levels.max() <= 18
    banks = [index for index, site in enumerate(made.steps) if site.place == "port fetch"]
    woken = levels[:, banks] > 0
    assert len(set(woken.sum(axis=1))) == 1
    assert len({row.tobytes() for row in woken}) == len(runs)


@pytest.mark.parametrize("model", MODELS)
def test_runs_in_lockstep_give_what_they_would_alone(masked, model):
    runs = runs_of(masked, 21)
    made = masked.backend.tracer(masked.image, model, runs[0][0])
    assert made.run_many(runs) == [made.run(*run) for run in runs]

    native = _simulator.Tracer(masked.image, model == "distance", simulate.BUDGET)
    native.trace([(simulate.feeds(masked.image, session), seed) for session, seed in runs])
    assert native.in_lockstep


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "code",
    [
        "@b dup @p . | 7 | and @p . . | 0x20 | xor a! ! . | @p a! @ . | 0x23 | !b jump 0",
        "@b dup a! . | dup . +* . | . +* a . | . + 2/ . | !b jump 0",
        "@b -if 2 | inv | !b jump 0",
        "@b @p and . | 3 | >r dup | 2* unext | !b jump 0",
    ],
    ids=["a store at a data index", "arithmetic", "a branch on data", "a loop on data"],
)
def test_any_code_gives_the_same_traces_together_and_alone(code, model):
    rng = Random(0)
    runs = [(blocks(rng.getrandbits(18))[0], seed) for seed in range(16)]
    made = tracer(rig(code), model, runs[0][0])
    assert made.run_many(runs) == [made.run(*run) for run in runs]


def test_a_trace_is_of_the_run_that_gives_the_result(on_each):
    ((session, _),) = runs_of(on_each, 1)
    made = on_each.backend.tracer(on_each.image, "weight", session)
    for session, seed in runs_of(on_each, 5):
        wanted = on_each.source.run(**session.once, **session.blocks[0])
        assert made.run(session, seed).result == int.from_bytes(wanted)


def test_the_lpsps_arbiters_move_steps_in_time_but_not_their_weight(compiled):
    aes = compiled("aes.df", target="lpsp")
    ((session, _),) = runs_of(aes, 1)
    made = aes.backend.tracer(aes.image, "weight", session)
    first, again, other = (made.run(session, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.levels == other.levels
    assert first.times_ps != other.times_ps


def test_a_program_too_long_to_trace_can_still_be_timed(small, monkeypatch):
    monkeypatch.setattr("dfc.backends.ga144.machine.tracing.MAX_STEPS", 10)
    with pytest.raises(dfc.UsageError, match="too many to trace") as caught:
        dfc.leak(small, seed=99, inputs={"key": 0, "block": 1})
    assert "--no-tvla" in caught.value.hint
    assert dfc.leak(small, tvla=False).constant_time
