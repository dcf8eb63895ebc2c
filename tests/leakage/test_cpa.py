"""Key recovery: what is guessed, how it is ranked, and that another tool agrees."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

import dfc
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.values import number_of
from dfc.compiler.verify.sampling import random_session
from dfc.leakage import arrays, cpa, hypotheses
from dfc.leakage.bench import Bench, Run
from dfc.leakage.public import PublicWords
from tests.leakage.programs import AES_KEY, KEY
from tests.random_programs import program


def recovered(compiled, **options):
    usual = {"inputs": {"key": KEY}, "cpa": "sub", "tvla": False, "traces": 400}
    return dfc.leak(compiled, **{**usual, **options}).cpa


def test_the_key_is_found_on_each_target(on_each):
    found = recovered(on_each, noise=1)
    assert found.recovered == {"key": KEY}
    assert [guess.name for guess in found.guesses] == ["key[0]", "key[1]"]
    assert found.traces_needed() <= 400


def test_noise_hides_the_key_and_the_ranks_say_so(small):
    found = recovered(small, noise=1000)
    assert found.recovered != {"key": KEY}
    assert found.traces_needed() is None


def test_masks_hide_the_key(masked):
    # The second key word is left out: the result gives its S-box's output away.
    fresh, zero = (recovered(masked, zero_masks=zero).guesses[0] for zero in (False, True))
    assert fresh.peaks[-1, fresh.right] < 0.4
    assert zero.peaks[-1, zero.right] > 0.6
    assert zero.best == zero.right


def test_the_attack_sees_only_the_inputs_that_vary(small, monkeypatch):
    attack, seen = cpa.attack, set()

    def watched(graph, targets, stream, *sizes):
        seen.update(
            name for batch in stream("", slice(None)) for row in batch.known for name in row
        )
        assert all(op.known is None for op in graph.ops if op.kind.name == "INPUT")
        return attack(graph, targets, stream, *sizes)

    monkeypatch.setattr(cpa, "attack", watched)
    assert recovered(small).recovered == {"key": KEY}
    assert seen == {"block"}


def test_a_key_that_is_a_constant_of_the_code_is_found(round_file):
    fixed = dfc.compile(round_file, effort="quick", fix={"key": KEY})
    assert recovered(fixed, inputs={}).recovered == {"key": KEY}


def test_one_of_several_shuffled_images_runs_each_time(compiled, round_file):
    images = [compiled(round_file, target="lpsp", shuffle=seed) for seed in (1, 2, 3)]
    assert recovered(images, traces=1000).recovered == {"key": KEY}


def test_long_traces_are_attacked_a_stretch_at_a_time(small, monkeypatch):
    whole = recovered(small)
    monkeypatch.setattr(cpa, "_MOST_SUMS", 64 * 20)
    for pieced, wanted in zip(recovered(small).guesses, whole.guesses, strict=True):
        assert (pieced.best, pieced.ranks) == (wanted.best, wanted.ranks)
        assert pieced.curve == pytest.approx(wanted.curve, abs=1e-4)


def keyed(folder, word, body, result="mix(x, k)", keys="k"):
    path = folder / "keyed.df"
    once = "".join(f"once {key}: {word}, " for key in keys)
    path.write_text(
        f"layer mix(a: {word}, b: {word}) -> {word} = {body}\n"
        f"cipher f({once}x: {word}) -> {word} = {result}\n"
    )
    return path


@pytest.mark.parametrize(
    ("program", "model", "key"),
    [
        (("u8[3]", "a ^ b"), "weight", "00ff6d"),
        (("u8[3]", "a ^ b"), "distance", "6d00ff"),
        (("u16", "a + b"), "weight", "00ff"),
        (("u16", "a - b"), "distance", "ffc4"),
        (("u12", "a ^ b", "mix((x ^ 0xa53) + 0x111, k)"), "weight", "0c69"),
        (("u8", "a + b", "mix(x, k) ^ j", "kj"), "weight", "00"),
    ],
)
def test_leakage_that_needs_no_key_does_not_score(tmp_path, program, model, key):
    image = dfc.compile(keyed(tmp_path, *program), effort="quick")
    found = recovered(image, inputs={"k": key}, cpa="mix", model=model, traces=1000)
    assert found.recovered == {"k": key}
    assert found.found == len(found.guesses)


def test_an_input_that_overwrites_another_byte_of_the_key_is_not_taken_for_its_own(
    tmp_path, monkeypatch
):
    def power(order):
        key, block = (order.inputs[name].to_bytes(2) for name in "kx")
        words = [block[0] ^ key[0], block[1] ^ key[1], block[1] ^ key[0]]
        first, own, other = (word.bit_count() for word in words)
        return np.array([first, own + 2 * other], np.float32)

    def sampled(bench, order, trace):
        samples = np.zeros(len(bench.times_ns), np.float32)
        samples[:2] = power(order)
        return Run(samples, order.inputs, trace.result)

    monkeypatch.setattr(Bench, "_sampled", sampled)
    image = dfc.compile(keyed(tmp_path, "u8[2]", "a ^ b"), effort="quick")
    found = recovered(image, inputs={"k": "6dc1"}, cpa="mix", model="distance", jobs=1)
    assert found.recovered == {"k": "6dc1"}


def test_public_words_do_not_score_against_a_key_in_the_code(tmp_path):
    image = dfc.compile(keyed(tmp_path, "u8[4]", "a ^ b"), effort="quick", fix={"k": "6d00ff01"})
    assert recovered(image, inputs={}, cpa="mix", traces=1000).recovered == {"k": "6d00ff01"}


def test_a_word_of_the_result_scores_less_than_a_key_of_zero():
    # Guess 0 is the input, which moves once, and guess 1 is the result, which moves twice.
    guesses = [[1, 0, 0], [0, 1, 1]]
    tally = cpa.Tally(1, 2, public=1)
    tally.add(0, np.array(guesses + guesses, np.float32), 1000)
    assert tally.scores[0].argmax() == 0


def test_a_wide_sum_is_guessed_a_byte_at_a_time_from_its_low_end(tmp_path):
    graph = dfc.Source(keyed(tmp_path, "u64", "(a + b) <<< 13")).graph
    targets = hypotheses.targets_of(graph, "mix", ["x"])
    names = [hypotheses.name_of(graph, target) for target in targets]
    assert names == [f"k bits {low}-{low + 7}" for low in range(0, 64, 8)]
    assert [len(target.needs) for target in targets] == list(range(0, 64, 8))


def test_no_guess_behind_the_aes_sbox_resembles_a_public_word():
    graph = dfc.Source("aes.df").graph
    target = hypotheses.targets_of(graph, "sub_bytes", ["block"])[0]
    assert PublicWords(graph, ["block"]).resembling(target) == {}


def test_a_guess_seen_at_many_samples_beats_one_higher_peak():
    tally = cpa.Tally(1, 3)
    tally.add(0, np.array([[0.13, 0, 0], [0.11, 0.11, -0.1], [0.01, 0, 0]], np.float32), 5000)
    assert tally.peaks[0].argmax() == 0
    assert list(np.argsort(-tally.scores[0])) == [1, 0, 2]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # scared's, for samples that never vary
def test_scared_finds_the_same_aes_key_in_exported_traces(compiled, tmp_path):
    import scared

    options = {"inputs": {"key": AES_KEY}, "traces": 500, "until": 1200, "rate": 0, "noise": 1}
    ours = recovered(compiled("aes.df"), cpa="sub_bytes", export=tmp_path / "t.npz", **options)
    stored = np.load(tmp_path / "t.npz")
    attack = scared.CPAAttack(
        selection_function=scared.aes.selection_functions.encrypt.FirstSubBytes(),
        model=scared.HammingWeight(),
        discriminant=scared.maxabs,
    )
    traces = scared.traces.read_ths_from_ram(stored["traces"], plaintext=stored["block"])
    attack.run(scared.Container(traces))
    assert bytes(attack.scores.argmax(axis=0).tolist()).hex() == ours.recovered["key"] == AES_KEY
    peaks = np.stack([guess.peaks[-1] for guess in ours.guesses], axis=1)
    assert peaks == pytest.approx(attack.scores, abs=0.002)


@pytest.mark.parametrize(
    ("file", "entry", "layer", "first", "count"),
    [
        ("aes.df", "encrypt", "sub_bytes", "key[0]", 16),
        ("aes.df", "encrypt", "50", "key[0]", 16),
        ("aes.df", "decrypt", "inv_sub_bytes", "%", 16),
        ("present.df", "encrypt", "sbox_layer", "key bits 16-23", 8),
        ("speck.df", "encrypt", "round", "key[3] bits 0-7", 2),
    ],
)
def test_guesses_are_worked_out_from_the_graph(file, entry, layer, first, count):
    graph = dfc.Source(file, entry=entry).graph
    targets = hypotheses.targets_of(graph, layer, ["block"])
    assert len(targets) == count
    assert min(hypotheses.name_of(graph, target) for target in targets).startswith(first)


def test_a_layer_that_needs_too_many_bits_guessed_is_refused():
    with pytest.raises(dfc.UsageError, match="depends on 32 secret bits"):
        hypotheses.targets_of(dfc.Source("aes.df").graph, "mix_columns", ["block"])


@pytest.mark.parametrize("seed", range(25))
def test_arrays_compute_what_the_interpreter_does(tmp_path, seed):
    (tmp_path / "f.df").write_text(program(seed))
    graph, rng = dfc.Source(tmp_path / "f.df").graph, Random(seed)
    graph = replace(graph, requirements=())
    sessions = [random_session(graph.signature, 1, rng) for _ in range(3)]
    given = arrays.input_arrays(graph, [{**each.once, **each.blocks[0]} for each in sessions])
    computed = arrays.run(graph, arrays.cone(graph, graph.outputs), given)
    columns = [np.broadcast_to(computed[value], (3, 1)) for value in graph.outputs]
    for row, session in enumerate(sessions):
        words = [int(column[row, 0]) for column in columns]
        assert [number_of(graph.signature.result, words)] == interpret(graph, session)
