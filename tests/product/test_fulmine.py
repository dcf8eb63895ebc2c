"""ISAP at sizes that take seconds. `make bench-fulmine` has the rest."""

import pytest

import dfc
from benchmarks import isap_answers
from benchmarks.fulmine import jobs
from dfc.driver import build
from dfc.request import request_of
from dfc.verification import Checks


@pytest.mark.parametrize(("name", "lengths"), [("encrypt", (32, 5)), ("decrypt", (18, 18))])
def test_the_source_gives_published_answers_at_other_lengths(tmp_path, name, lengths):
    ((_, source, vectors),) = jobs([f"k128a-{name}"], [lengths], tmp_path)
    assert source.verify(vectors=vectors, trials=0).vectors == (2 if name == "decrypt" else 1)


def test_the_ga144_gives_a_published_answer():
    source = dfc.Source("isap.df", defines=isap_answers.defines("k128a", (0, 0)))
    image = build(source, request_of("ga144", {"effort": "quick"}), Checks(trials=0))
    tag = image.run(key=bytes(range(16)), nonce=bytes(range(16)), ad=b"", plaintext=b"")
    assert tag.hex() == isap_answers.TAGS[0, 0][0]


def test_the_ga144_has_room_for_encryption_alone(compiled):
    """It fits only with forwarding."""
    counting = bytes(range(16))
    result = compiled("isap.df", "enc").run(key=counting, nonce=counting, message=counting)
    assert result.hex() == isap_answers.CIPHERTEXTS[0][:32]


def test_the_lpsp_runs_a_short_sponge_rolled_as_the_long_one_is(tmp_path):
    machine = tmp_path / "small.toml"
    machine.write_text('format = "dfc-lpsp-machine/1"\nissue.store_words = 2048\n')
    source = dfc.Source("isap.df", entry="rekey", defines={"REKEY_BYTES": 2, "S_K": 3})
    request = request_of("lpsp", {"effort": "quick", "machine": machine})
    image = build(source, request, Checks(trials=1))
    assert image.summary["commands"] > 4 * image.summary["store_words"]
    assert image.verification.simulated_blocks > 0
