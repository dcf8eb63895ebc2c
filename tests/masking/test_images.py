"""Masked images, on both simulators."""

import json
from itertools import product

import numpy as np
import pytest

import dfc
from dfc.compiler.ir.values import Session, number_of
from tests.masking.exact import used_bits
from tests.masking.programs import CIPHERS, TABLES
from tests.shapes import LONG

TARGETS = ["ga144", "lpsp"]
SOME = [("arx", "ga144"), ("byte table", "ga144"), ("bitsliced", "lpsp"), ("nibble table", "lpsp")]


@pytest.fixture
def masked(tmp_path):
    def build(text, target, **options):
        (path := tmp_path / "f.df").write_text(text)
        return dfc.compile(path, target=target, mask=1, effort="quick", **options)

    return build


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("gadget", ["x & (x <<< 1)", "x + (x <<< 1)", "SMALL[x as u3]"])
def test_each_instruction_has_one_distribution_for_all_secrets(masked, target, gadget):
    """`z` is chosen to make the result zero, so no step need be left out."""
    inputs = "once x: u2, once z: u2, go: u1"
    program = masked(f"{TABLES}\ncipher f({inputs}) -> u2 = ({gadget}) ^ z", target)
    graph = program.source.graph_for(program.backend)
    port = graph.signature.inputs[-1]
    # The first two words refresh x and z. Leaving them zero only makes the test harder.
    widths = [bits for (n, _), bits in sorted(used_bits(graph).items()) if n == 5][2:]
    randoms = [number_of(port, [0, 0, *w]) for w in product(*(range(1 << n) for n in widths))]

    def session(x, z, a, b, random):
        once = {"x_share0": x ^ a, "x_share1": a, "z_share0": z ^ b, "z_share1": b}
        return Session(once, ({"go": 0, "random": random},))

    tracer = program.backend.tracer(program.image, "weight", session(0, 0, 0, 0, 0))

    def distributions(x, masks):
        z = program.source.run(x=x, z=0, go=0)[0]
        traces = [tracer.run(session(x, z, *each), 0) for each in masks]
        assert {trace.result for trace in traces} == {0}
        return np.sort([np.frombuffer(trace.levels, np.uint8) for trace in traces], axis=0)

    every = [*product(range(4), range(4), randoms)]
    first, *others = (distributions(x, every) for x in range(4))
    assert all((first == other).all() for other in others)
    unmasked = [(0, b, random) for b, random in product(range(4), randoms)]
    assert (distributions(0, unmasked) != distributions(3, unmasked)).any()


@pytest.mark.parametrize(("name", "target"), [*product(CIPHERS, TARGETS)] if LONG else SOME)
def test_a_short_cipher_leaks_only_if_its_masks_are_zero(masked, target, name):
    program = masked(CIPHERS[name], target)
    options = {"vary": "key,block", "jobs": 1}
    found = dfc.leak(program, traces=1000, **options)
    assert found.constant_time
    assert not found.leaks
    assert dfc.leak(program, traces=100, zero_masks=True, **options).leaks


@pytest.mark.parametrize("target", TARGETS)
def test_a_saved_image_takes_plain_inputs_and_says_what_a_host_must_send(cli, tmp_path, target):
    source = "cipher f(once k: u8, x: u8) -> u8 { state n = k\n n += 1\n return x & n }"
    (tmp_path / "f.df").write_text(source)
    made = cli("compile", "f.df", "--target", target, "--mask", 1, "--effort", "quick", "-o", ".")
    assert "k = k_share0 ^ k_share1" in made.out
    (tmp_path / "blocks").write_text("ff\nff\n0f\n")
    assert cli("run", "f.json", "k=7e", "--blocks", "blocks").out.split() == ["7f", "80", "01"]
    assert cli("verify", "f.json", "--source", "f.df").status == 0
    assert dfc.load("f.json").masking.random == ("random",)

    image = json.loads((tmp_path / "f.json").read_text())
    image["source"]["masking"]["random"] = ["other"]
    image |= {"checksum": None, "dfc_checksum": None}
    (tmp_path / "f.json").write_text(json.dumps(image))
    damaged = cli("run", "f.json", "k=7e", "x=ff")
    assert damaged.status and "masking" in damaged.err


def test_a_program_that_masking_makes_too_large_is_refused_at_a_line_of_its_own(masked):
    with pytest.raises(dfc.CompileError, match=r"refresh \(.*f\.df:2\)") as refusal:
        masked("\ncipher f(once k: u16[32], x: u16) -> u16[32] = k ^ x", "ga144", max_nodes=3)
    assert refusal.value.span.line == 2
    assert "leave out --mask" in refusal.value.hint


def test_other_orders_and_unmaskable_programs_are_refused(cli, tmp_path):
    second = cli("compile", "speck.df", "--target", "ga144", "--mask", 2)
    assert second.status and "--mask must be 0 or 1" in second.err
    refused = cli("compile", "rc6.df", "--target", "lpsp", "--mask", 1)
    assert refused.status and "x * (2 * x + 1)" in refused.err
    assert not [*tmp_path.iterdir()]
