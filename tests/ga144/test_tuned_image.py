"""An AES-128 image with known figures that dfc did not compile. Set DFC_TUNED_IMAGE to its path."""

import os
import random
from pathlib import Path

import pytest
from Crypto.Cipher import AES

from dfc.backends.ga144.machine.check import check
from dfc.backends.ga144.machine.image_file import from_json
from dfc.backends.ga144.machine.simulate import measure, run
from dfc.compiler.ir.values import Session
from tests.ga144.ga_tools_checks import assert_ga_source_loads, assert_listing_assembles


@pytest.fixture(scope="module")
def image():
    path = os.environ.get("DFC_TUNED_IMAGE")
    if not path:
        pytest.skip("DFC_TUNED_IMAGE is not set")
    return from_json(Path(path).read_text(), path)


def test_it_encrypts(image):
    rng = random.Random(0)
    sessions = [
        Session(
            {"key": rng.getrandbits(128)}, tuple({"block": rng.getrandbits(128)} for _ in "abc")
        )
        for _ in range(5)
    ]
    for session, results in zip(sessions, run(image, sessions).results, strict=True):
        cipher = AES.new(session.once["key"].to_bytes(16), AES.MODE_ECB)
        expected = [cipher.encrypt(block["block"].to_bytes(16)) for block in session.blocks]
        assert [result.to_bytes(16) for result in results] == expected


def test_its_figures(image):
    figures = measure(image, Session({"key": 1}, ({"block": 2},)))
    assert (figures.cold_latency_ns, figures.latency_ns, figures.nodes) == (7285.8, 6796.4, 17)


def test_only_its_table_addresses_are_beyond_the_prover(image):
    # They stay in RAM because a flag from one table entry predicts a bit of a later sum.
    verdict = check(image)
    assert verdict.faults == ()
    assert all("bits 7 and 8" in doubt for doubt in verdict.unproved)


def test_ga_tools_agrees(image):
    assert_listing_assembles(image)
    assert_ga_source_loads(image)
