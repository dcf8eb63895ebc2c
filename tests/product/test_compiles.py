"""The whole path, mapper included, at quick effort."""

import json
import stat
from pathlib import Path
from random import Random

import pytest

import dfc
from benchmarks.measure import APART
from dfc import bundled, dsl
from tests.product.tiny import CIPHERTEXT, KEY, PLAINTEXT
from tests.random_programs import program

CIPHERS = [
    (name, entry)
    for name, path in bundled.paths().items()
    if name not in APART
    for entry in dsl.load(path).entries
]
# Speck32/64's one published answer (Beaulieu and others, 2013, appendix C).
SPECK_KEY, SPECK_IN, SPECK_OUT = "1918111009080100", "6574694c", "a86842f2"
QUICK = ("--target", "ga144", "--effort", "quick")


@pytest.mark.parametrize(("name", "entry"), CIPHERS)
def test_each_example_compiles_and_verifies(compiled, name, entry):
    outcome = compiled(name, entry).verification
    assert outcome.tests > 0
    assert outcome.simulated_blocks > 16


@pytest.mark.parametrize("bits", [192, 256])
def test_the_longer_aes_keys(compiled, bits):
    aes = compiled("aes.df", defines={"KEY_BITS": bits})
    assert aes.signature.startswith(f"encrypt(once key: u8[{bits // 8}]")
    assert aes.verification.reference == "aes"


def test_a_saved_image_runs_and_verifies_by_itself(compiled, cli):
    compiled("aes.df").save()
    assert cli("run", "aes.json", f"key={KEY}", f"block={PLAINTEXT}").out == f"{CIPHERTEXT}\n"
    assert cli("verify", "aes.json", "--trials", 4).status == 0


def test_damaged_words_fail_verification(compiled, cli):
    """In each node, words are inverted one at a time until one is found that matters."""
    compiled("aes.df").save()
    text, rng = Path("aes.json").read_text(), Random(0)
    tried = 0
    nodes = rng.sample(sorted(json.loads(text)["nodes"].items()), 8)
    for number, node in (pair for pair in nodes if pair[1]["ram"]):
        for address in rng.sample(range(len(node["ram"])), len(node["ram"])):
            image = json.loads(text)
            image["nodes"][number]["ram"][address] ^= 0x3FFFF
            Path("damaged.json").write_text(json.dumps(image))
            status = cli("verify", "damaged.json", "--trials", 8).status
            tried += 1
            if status:
                break
        assert status == 1, f"no word of node {number} matters"
    # Variables, which start with any value, are the only words that should not matter.
    assert tried <= 3 * len(nodes)


def test_the_same_input_gives_the_same_bytes(compiled, cli):
    assert cli("compile", "speck.df", *QUICK, "-o", "again").status == 0
    for path in compiled("speck.df").save("first"):
        assert path.read_bytes() == Path("again", path.name).read_bytes()


def test_a_fixed_key_is_in_the_image_and_nowhere_else(cli):
    outcome = cli("compile", "speck.df", *QUICK, "--fix", f"key={SPECK_KEY}")
    assert outcome.status == 0
    assert SPECK_KEY not in outcome.out + outcome.err
    assert stat.S_IMODE(Path("speck.json").stat().st_mode) == 0o600
    assert cli("run", "speck.json", f"block={SPECK_IN}").out == f"{SPECK_OUT}\n"
    again = ("verify", "speck.json", "--source", "speck.df", "--trials", 2, "--fix")
    assert cli(*again, f"key={SPECK_KEY}").status == 0
    assert cli(*again, f"key={SPECK_KEY[::-1]}").status == 1


def test_io_and_avoid_are_kept(compiled):
    image = compiled("speck.df", io=[217], avoid=[216, 315]).image
    assert [host.node for host in image.instances[0]] == [217]
    assert not {216, 315} & {*image.nodes}


def test_an_input_may_be_an_empty_array(tmp_path):
    path = tmp_path / "f.df"
    path.write_text("cipher f(extra: u8[0], x: u8[2]) -> u8[2] = reverse(extra ++ x)")
    image, *_ = dfc.compile(path, effort="quick").save(tmp_path)
    assert dfc.load(image).run(x="0102") == b"\2\1"


def test_too_few_nodes_is_status_1(cli):
    outcome = cli("compile", "aes.df", *QUICK, "--max-nodes", 3)
    assert outcome.status == 1
    assert "hint:" in outcome.err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_agree_with_the_interpreter(tmp_path, seed):
    path = tmp_path / f"random{seed}.df"
    path.write_text(program(seed))
    assert dfc.compile(path, effort="quick").verification.simulated_blocks > 16
