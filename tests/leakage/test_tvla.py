"""The timing check and the t-test, with controls for both answers."""

import numpy as np
import pytest
from scipy.stats import ttest_ind

import dfc
from dfc.leakage.calibration import fit
from dfc.leakage.tvla import welch
from tests.ga144.rig import rig
from tests.leakage.programs import KEY, loaded


def test_t_is_welchs():
    rng = np.random.default_rng(0)
    groups = rng.normal(5, 1, (30, 4)), rng.normal(6, 3, (41, 4))
    totals = np.array([[(group**power).sum(axis=0) for group in groups] for power in (1, 2)])
    assert welch(totals, 30, 41) == pytest.approx(ttest_ind(*groups, equal_var=False).statistic)


def test_groups_that_never_vary_still_get_a_verdict():
    sums = np.array([[20, 20], [20, 40]])
    same, different = welch(np.array([sums, sums**2 / 20]), 20, 20)
    assert same == 0
    assert -100 < different < -4.5


@pytest.mark.parametrize(
    "power",
    [{}, {"model": "distance"}, {"rate": 500, "noise": 2, "jitter": 1}, {"average": True}],
    ids=str,
)
def test_fixed_against_fixed_shows_no_leak(on_each, power):
    found = dfc.leak(on_each, vary="none", traces=300, **power)
    assert found.leaks is False
    assert not found.tvla.places


@pytest.mark.parametrize("power", [{}, {"model": "distance"}, {"rate": 500, "noise": 1}], ids=str)
@pytest.mark.parametrize("vary", ["block", "key"])
def test_unprotected_code_leaks(on_each, vary, power):
    found = dfc.leak(on_each, vary=vary, inputs={"key": KEY, "block": 0}, traces=400, **power)
    assert found.constant_time
    assert found.leaks
    assert found.tvla.nodes


@pytest.mark.parametrize("target", ["ga144", "lpsp"])
def test_only_the_lines_that_touch_the_key_are_named(tmp_path, target):
    # The first line is where the key arrives.
    (tmp_path / "slip.df").write_text(
        "cipher f(key: u16, x: u16) -> u16[2] {\n"
        "    let public = x + 77\n"
        "    let joined = key + x\n"
        "    return [public, joined]\n"
        "}\n"
    )
    slip = dfc.compile(tmp_path / "slip.df", target, effort="quick")
    found = dfc.leak(slip, vary="key", inputs={"key": 0, "x": 0x5000}, traces=300)
    assert {(line.file, line.line) for line in found.tvla.lines} == {("slip.df", 1), ("slip.df", 3)}


@pytest.mark.parametrize("target", ["ga144", "lpsp"])
def test_one_slip_among_a_programs_own_masks_is_caught(tmp_path, target):
    def assessed(slip):
        (tmp_path / "own.df").write_text(
            "const S: u4[16] = [gfinv(x as u4, 0x13) ^ 6 for x in 0..16]\n"
            "cipher f(once key: u4, x: u4, m: u4, n: u4) -> u4 {\n"
            "    let hidden = (key + m) ^ x\n"
            f"    let looked_up = S[{'key ^ x' if slip else 'hidden'}]\n"
            "    return (looked_up ^ n) + hidden\n"
            "}\n"
        )
        own = dfc.compile(tmp_path / "own.df", target, effort="quick")
        options = {"inputs": {"key": 5, "x": 0}, "rate": 0, "traces": 400}
        found = dfc.leak(own, fresh="m,n", cpa=4 if slip else None, **options)
        assert found.vary == ("x",)
        return found

    assert 4 not in {line.line for line in assessed(slip=False).tvla.lines}
    slipped = assessed(slip=True)
    assert 4 in {line.line for line in slipped.tvla.lines}
    assert slipped.cpa.recovered == {"key": "05"}


def test_the_leaking_instruction_is_named():
    found = dfc.leak(loaded(rig("@p @b drop . | 5 | !b jump 0")), inputs={"x": 0}, traces=100)
    assert [(leak.node, leak.place) for leak in found.tvla.places] == [("608", "00.1 @b")]


def test_only_the_chosen_nodes_and_times_are_measured(small):
    whole = dfc.leak(small, traces=200)
    node = whole.tvla.places[0].node
    one = dfc.leak(small, traces=200, nodes=int(node))
    assert list(one.tvla.nodes) == [node]
    assert one.tvla.nodes[node] == whole.tvla.nodes[node]
    before_the_block = dfc.leak(small, traces=200, until=0)
    assert before_the_block.times_ns.max() < 0
    assert before_the_block.leaks is False


def test_timing_that_depends_on_data_is_caught(cli):
    (file, *_) = loaded(rig("@b -if 3 | 2* 2* 2* . | 2/ 2/ 2/ . | !b jump 0")).save()
    outcome = cli("leak", file, "--traces", 100, "--rate", 500)
    assert outcome.status == 0
    assert "DEPENDS on x" in outcome.out


def test_a_branch_that_the_runs_miss_leaves_timing_unproved():
    rare = rig("@b @p xor . | 0x12345 | if 4 | !b jump 0 | 2* 2* 2* . | !b jump 0")
    found = dfc.leak(loaded(rare), tvla=False)
    assert found.constant_time is None
    assert found.timing.faults


def test_a_long_program_is_timed_in_fewer_runs(small, monkeypatch):
    monkeypatch.setattr("dfc.verification.affordable.SIMULATED_WORK", 1)
    timing = dfc.leak(small, tvla=False).timing
    assert (timing.constant, timing.runs) == (True, 3)


@pytest.mark.parametrize("vary", ["block", "key"])
def test_masked_code_is_clean_until_its_masks_are_zero(masked, vary):
    options = {"vary": vary, "inputs": {"key": KEY, "block": 0}, "traces": 1500}
    fresh = dfc.leak(masked, **options)
    assert (fresh.masks, fresh.leaks) == ("fresh", False)
    assert 0 < fresh.tvla.plain_steps < len(fresh.times_ns) / 20
    zero = dfc.leak(masked, zero_masks=True, **options)
    assert (zero.masks, zero.leaks) == ("zero", True)
    assert "sub" in {line.layer for line in zero.tvla.lines}


def test_the_window_takes_off_plain_bits_and_nothing_by_chance():
    rng = np.random.default_rng(0)
    terms = np.hstack([np.ones((1000, 1)), rng.integers(0, 2, (1000, 64))])
    plain = terms[:, 1:9].sum(axis=1) + rng.binomial(8, 0.5, 1000)
    levels = np.column_stack([plain, 18 * rng.integers(0, 2, 1000)])
    factors = fit(terms.T @ terms, terms.T @ levels, (levels**2).sum(axis=0)).round()
    assert factors[1:, 0].tolist() == [1] * 8 + [0] * 56
    assert not factors[1:, 1].any()


def test_inputs_meet_the_programs_requirements(tmp_path):
    (tmp_path / "f.df").write_text(
        "cipher f(once key: u8, block: u8) -> u8 {\n"
        '    require block < key, "block is below key"\n'
        "    return block ^ key\n"
        "}\n"
    )
    guarded = dfc.compile(tmp_path / "f.df", "lpsp", effort="quick")
    dfc.leak(guarded, inputs={"key": 40}, tvla=False, traces=200, export=tmp_path / "t.npz")
    assert 30 < np.load(tmp_path / "t.npz")["block"].max() < 40
    with pytest.raises(dfc.UsageError, match="block is below key"):
        dfc.leak(guarded, inputs={"key": 0})


def test_wide_words_and_state_are_traced(tmp_path):
    (tmp_path / "f.df").write_text(
        "cipher f(once key: u512, block: u512) -> u512 {\n"
        "    state sum: u512 = 1\n"
        "    sum = sum + (key ^ block)\n"
        "    return sum\n"
        "}\n"
    )
    wide = dfc.compile(tmp_path / "f.df", "lpsp", effort="quick")
    assert dfc.leak(wide, traces=60, inputs={"block": 0}).leaks
