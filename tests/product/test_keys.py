"""Real RSA keys: drawn by the reference, and read from files."""

from math import lcm, prod
from pathlib import Path
from random import Random

import pytest
from Crypto.IO import PEM, PKCS8
from Crypto.PublicKey import RSA
from Crypto.Util import asn1
from Crypto.Util.number import getPrime

import dfc
from dfc.compiler.verify.simulation import Case
from dfc.references import built_in
from dfc.references.rsa import PUBLIC_EXPONENT, Form, draw_key
from dfc.verification.affordable import affordable
from dfc.verification.drawing import EDGES, RANDOM, Drawer

KEY = draw_key(256, Random(0))
N = KEY.p * KEY.q
SMALL = ("rsa.df", "-D", "BITS=256")
PLAIN = f"{12345:064x}"
SEALED = f"{pow(12345, PUBLIC_EXPONENT, N):064x}"


@pytest.fixture
def run(cli):
    key = RSA.construct((N, PUBLIC_EXPONENT, KEY.d, KEY.p, KEY.q))
    Path("private.pem").write_bytes(key.export_key())
    Path("public.pem").write_bytes(key.public_key().export_key())
    Path("locked.pem").write_bytes(key.export_key(passphrase="secret"))
    Path("three.pem").write_bytes(RSA.construct((N, 3), consistency_check=False).export_key())
    Path("cut.pem").write_bytes(key.export_key()[:90])
    Path("empty.pem").touch()
    Path("private.der").write_bytes(key.export_key("DER"))
    both = f"\nBag Attributes\n{Path('public.pem').read_text()}\n{key.export_key().decode()}\nnote"
    Path("both.pem").write_text(both, encoding="utf-16", newline="\r\n")
    pss = "1.2.840.113549.1.1.10"
    Path("pss.der").write_bytes(PKCS8.wrap(key.export_key("DER"), pss, key_params=None))
    public = key.public_key().export_key("DER")
    request = asn1.DerSequence([asn1.DerSequence([0, asn1.DerSequence([]), public])]).encode()
    Path("request.pem").write_text(PEM.encode(request, "CERTIFICATE REQUEST"))
    Path("half.pem").write_bytes(Path("locked.pem").read_bytes() + Path("public.pem").read_bytes())
    blob = key.public_key().export_key("OpenSSH").decode().split()[1]
    armour = "---- {} SSH2 PUBLIC KEY ----\n"
    Path("ssh2.pub").write_text(
        f"{armour.format('BEGIN')}Comment: a\n{blob}\n{armour.format('END')}"
    )
    return lambda *words: cli("run", *words)


@pytest.mark.parametrize(
    ("entry", "file", "block", "result"),
    [
        ("encrypt", "public.pem", PLAIN, SEALED),
        ("encrypt", "private.pem", PLAIN, SEALED),
        ("modexp", "public.pem", PLAIN, SEALED),
        ("modexp", "private.pem", SEALED, PLAIN),
        ("crt", "private.pem", SEALED, PLAIN),
        ("crt", "private.der", SEALED, PLAIN),
        ("crt", "both.pem", SEALED, PLAIN),
        ("crt", "pss.der", SEALED, PLAIN),
        ("encrypt", "request.pem", PLAIN, SEALED),
        ("encrypt", "half.pem", PLAIN, SEALED),
        ("encrypt", "ssh2.pub", PLAIN, SEALED),
    ],
)
def test_run_reads_a_key_file(run, entry, file, block, result):
    assert run(*SMALL, "--entry", entry, "--key", file, f"block={block}").out == f"{result}\n"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ((*SMALL, "--key", "locked.pem"), "no passphrase"),
        ((*SMALL, "--key", "half.pem"), "no passphrase"),
        ((*SMALL, "--key", "cut.pem"), "not an RSA key"),
        ((*SMALL, "--key", "empty.pem"), "not an RSA key"),
        ((*SMALL, "--key", "absent.pem"), "cannot read"),
        ((*SMALL, "--entry", "crt", "--key", "public.pem"), "needs the private one"),
        ((*SMALL, "--entry", "encrypt", "--key", "three.pem"), "is not 65537"),
        ((*SMALL, "--key", "private.pem", f"modulus={PLAIN}"), "comes from --key"),
        (("rsa.df", "-D", "BITS=128", "--key", "private.pem"), "256-bit key"),
        (("speck.df", "--key", "private.pem"), "does not take an RSA key"),
    ],
)
def test_a_key_that_will_not_do_is_refused(run, words, reason):
    outcome = run(*words, f"block={PLAIN}")
    assert outcome.status == 2
    assert reason in outcome.err


@pytest.mark.parametrize("wrap", [bytes, lambda der: PKCS8.wrap(der, RSA.oid)])
def test_a_key_of_three_primes_serves_wherever_the_primes_are_not_needed(cli, wrap):
    rng = Random(0)
    p, q, r = primes = [getPrime(85, rng.randbytes) for _ in range(3)]
    n, d = prod(primes), pow(PUBLIC_EXPONENT, -1, lcm(p - 1, q - 1, r - 1))
    third = asn1.DerSequence([asn1.DerSequence([r, d % (r - 1), pow(p * q, -1, r)])])
    sealed = f"{pow(12345, PUBLIC_EXPONENT, n):064x}"

    def run(entry, block, exponent=d):
        numbers = [1, n, PUBLIC_EXPONENT, exponent, p, q, d % (p - 1), d % (q - 1), pow(q, -1, p)]
        Path("key.der").write_bytes(wrap(asn1.DerSequence([*numbers, third]).encode()))
        return cli("run", *SMALL, "--entry", entry, "--key", "key.der", f"block={block}")

    assert run("encrypt", PLAIN).out == f"{sealed}\n"
    assert run("modexp", sealed).out == f"{PLAIN}\n"
    assert "has 3 primes" in run("crt", sealed).err
    damaged = run("modexp", sealed, d + 2)
    assert damaged.status == 2
    assert "passphrase" not in damaged.err


@pytest.mark.parametrize(("entry", "used"), [("modexp", 2), ("crt", 1), ("encrypt", 1)])
def test_vectors_in_the_notation_of_pkcs1(tmp_path, entry, used):
    parts = zip(("P", "Q", "DP", "DQ", "QINV"), KEY.parts(Form.FACTORS), strict=True)
    private = "".join(f"{name} = {value:x}\n" for name, value in (*parts, ("D", KEY.d)))
    path = tmp_path / "rsa.rsp"
    path.write_text(
        f"N = {N:x}\nE = 010001\n{private}M = {PLAIN}\nC = {SEALED}\n\n"
        f"N = {N:x}\nE = 03\nM = {PLAIN}\nC = {12345**3:064x}\n"
    )
    source = dfc.Source("rsa.df", entry=entry, defines={"BITS": 256})
    assert source.verify(vectors=path, trials=0).vectors == used


def test_an_even_modulus_is_refused(cli):
    outcome = cli("run", *SMALL, "--entry", "encrypt", f"modulus={N + 1:064x}", f"block={PLAIN}")
    assert outcome.status == 1
    assert "the modulus is odd" in outcome.err


def test_the_reference_draws_real_keys():
    graph = dfc.Source("rsa.df", entry="crt", defines={"BITS": 64}).graph
    case = next(Drawer(graph, {}, built_in("rsa", graph.signature), 0).cases(1))
    modulus = case.session.once["p"] * case.session.once["q"]
    opened = [pow(result, PUBLIC_EXPONENT, modulus) for result in case.results]
    assert opened == [block["block"] for block in case.session.blocks]


def test_few_long_blocks_are_simulated():
    graph = dfc.Source("rsa.df", defines={"BITS": 64}).graph
    cases = list(Drawer(graph, {}, None, 0).cases(16))
    cases.append(Case("a test", cases[0].session, cases[0].results))
    assert not affordable(cases, graph, graph.signature)
    wide = dfc.Source("rsa.df").graph
    fewer = affordable(cases, wide, wide.signature)
    assert {case.origin for case in fewer} == {"a test", RANDOM, EDGES}
    assert sum(len(case.results) for case in fewer) <= 10


def test_few_very_long_blocks_are_drawn_unless_trials_are_asked_for(monkeypatch):
    monkeypatch.setattr("dfc.verification.affordable.INTERPRETED_WORK", 0)
    source = dfc.Source("rsa.df", entry="encrypt", defines={"BITS": 64})
    spared, asked = source.verify(), source.verify(trials=20)
    assert "1 of 100 random sessions" in spared.notes[0]
    assert not asked.notes
    assert spared.reference_blocks < asked.reference_blocks
