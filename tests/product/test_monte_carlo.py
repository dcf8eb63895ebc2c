"""Monte Carlo files, made here by NIST's procedures for a cipher of two bytes."""

import hashlib
import json
from pathlib import Path

import pytest

import dfc

PROGRAM = """\
layer e(key: u16, x: u16) -> u16 = ((x + key) <<< 3) ^ key
layer d(key: u16, x: u16) -> u16 = ((x ^ key) >>> 3) - key
cipher ecb(once key: u16, block: u16) -> u16 = e(key, block)
cipher ecb_decrypt(once key: u16, block: u16) -> u16 = d(key, block)
cipher cbc(once key: u16, once iv: u16, block: u16) -> u16 {
    state chain = iv
    chain = e(key, chain ^ block)
    return chain
}
cipher cbc_decrypt(once key: u16, iv: u16, block: u16) -> u16 = d(key, block) ^ iv
cipher ofb(once key: u16, iv: u16, block: u16) -> u16 = e(key, iv) ^ block
cipher cfb8(once key: u16, iv: u16, block: u8) -> u8 = (e(key, iv) >> 8) as u8 ^ block
cipher cfb1(once key: u16, once iv: u16, block: u1) -> u1 {
    state chain = iv
    let bit = (e(key, chain) >> 15) as u1 ^ block
    chain = (chain << 1) | bit as u16
    return bit
}
cipher three(message: u16[3]) -> u16 = e(message[0], e(message[1], message[2]))
cipher one(message: u16) -> u16 = e(5, message)
"""
BITS = {"ECB": 16, "CBC": 16, "OFB": 16, "CFB8": 8, "CFB1": 1}


def e(key, x):
    x = (x + key) & 0xFFFF
    return (x << 3 | x >> 13) & 0xFFFF ^ key


def d(key, x):
    x ^= key
    return ((x >> 3 | x << 13) - key) & 0xFFFF


def chain_end(mode, decrypts, key, iv, text, steps=1000):
    bits, register, outputs = BITS[mode], iv, []
    for j in range(steps):
        if mode == "ECB":
            out = (d if decrypts else e)(key, text)
        elif mode == "CBC":
            out = d(key, text) ^ register if decrypts else e(key, text ^ register)
            register = text if decrypts else out
        elif mode == "OFB":
            register = e(key, register)
            out = register ^ text
        else:
            out = e(key, register) >> (16 - bits) ^ text
            register = (register << bits | (text if decrypts else out)) & 0xFFFF
        outputs.append(out)
        lag = 0 if mode == "ECB" else 16 // bits
        text = iv >> (16 - bits * (j + 1)) & (2**bits - 1) if j < lag else outputs[j - lag]
    return out


def mct(mode, wrong=0):
    lines = [f"# AESVS MCT test data for {mode}"]
    form = "b" if mode == "CFB1" else f"0{BITS[mode] // 4}x"
    for decrypts, names in enumerate([("PLAINTEXT", "CIPHERTEXT"), ("CIPHERTEXT", "PLAINTEXT")]):
        lines.append("[DECRYPT]" if decrypts else "[ENCRYPT]")
        for count in range(3):
            key, iv = 0x1357 * (count + 1), 0x9A1C + count
            end = chain_end(mode, decrypts, key, iv, 1) ^ wrong * (count == 2)
            lines += [f"COUNT = {count}", f"KEY = {key:04x}", *[f"IV = {iv:04x}"] * (mode != "ECB")]
            lines += [f"{names[0]} = {1:{form}}", f"{names[1]} = {end:{form}}", ""]
    return "\n".join(lines)


@pytest.fixture
def verify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("toy.df").write_text(PROGRAM)

    def run(text, entry, program="toy.df"):
        Path("chains.rsp").write_text(text)
        return dfc.Source(program, entry=entry).verify(vectors="chains.rsp", trials=0)

    return run


@pytest.mark.parametrize(
    ("entry", "skipped"),
    [
        ("ecb", None),
        ("ecb_decrypt", None),
        ("ofb", None),
        ("cbc", "decryption"),
        ("cbc_decrypt", "encryption"),
        ("cfb8", "decryption"),
        ("cfb1", "decryption"),
    ],
)
def test_every_chain_of_each_mode_is_run(verify, entry, skipped):
    mode = entry.removesuffix("_decrypt").upper()
    outcome = verify(mct(mode), entry)
    counts = (3, {f"a Monte Carlo test of {skipped}": 3}) if skipped else (6, {})
    assert (outcome.vectors, outcome.skipped) == counts
    with pytest.raises(dfc.VerificationError, match="Monte Carlo record at"):
        verify(mct(mode, wrong=1), entry)


def test_the_aes_contest_s_chains_are_longer(verify):
    end = chain_end("CBC", False, 7, 8, 9, 10_000)
    text = (
        "(CBC) Mode - ENCRYPTION\nMonte Carlo Test\nKEYSIZE=16\nI=0\nKEY=0007\nIV=0008\nPT=0009\n"
    )
    assert verify(f"{text}CT={end:04x}", "cbc").chain_blocks == 10_000


def digests(function, seed, recent):
    for _ in range(2):
        last = [seed] * recent
        for _ in range(1000):
            last = [*last[1:], seed := function(*last)]
        yield seed


def three(a, b, c):
    return e(a, e(b, c))


@pytest.mark.parametrize(
    ("title", "entry", "function", "recent"),
    [("", "three", three, 3), ('# "SHA3-256 Monte"', "one", lambda x: e(5, x), 1)],
)
def test_each_digest_is_the_next_seed(verify, title, entry, function, recent):
    records = (
        f"COUNT = 0\n\ti = 3\n\tM = 00\nMD = {md:04x}\n" for md in digests(function, 9, recent)
    )
    text = f"{title or '# Monte'}\n[L = 2]\nSeed = 0009\n{''.join(records)}"
    assert verify(text, entry).vectors == 2
    with pytest.raises(dfc.VerificationError):
        verify(text.replace("0009", "000a"), entry)


def test_a_compression_function_gets_padded_messages(verify):
    ends = digests(lambda *last: hashlib.md5(b"".join(last)).digest(), bytes(16), 3)
    text = f"Seed = {'00' * 16}\n" + "".join(f"COUNT = 0\nMD = {md.hex()}\n" for md in ends)
    assert verify(text, None, "md5.df").vectors == 2


def test_acvp_s_results_are_one_record_each(verify):
    def acvp(test, results, **group):
        tests = [{"tcId": 1, **test, "resultsArray": results}]
        return json.dumps({"testGroups": [{"testType": "MCT", **group, "tests": tests}]})

    results = [{"md": f"{md:04x}"} for md in digests(three, 9, 3)]
    assert verify(acvp({"msg": "0009", "len": 16}, results), "three").vectors == 2
    results = [{"md": f"{md:04x}"} for md in digests(lambda a, b, c: e(5, a), 9, 3)]
    assert verify(acvp({"msg": "0009"}, results, mctVersion="alternate"), "one").vectors == 2
    result = {"key": "0007", "pt": "0009", "ct": f"{chain_end('ECB', False, 7, 0, 9):04x}"}
    assert verify(acvp({}, [result] * 3, direction="encrypt"), "ecb").vectors == 3


def test_an_image_runs_some_of_the_chains_and_says_so(verify, monkeypatch):
    monkeypatch.setattr("dfc.verification.gather.MOST_BLOCKS", 1000)
    verify(mct("CBC"), "cbc")
    compiled = dfc.compile("toy.df", "lpsp", entry="cbc", effort="quick")
    outcome = compiled.verify(vectors="chains.rsp", trials=0)
    assert outcome.vectors == 3
    assert "all 3,000 blocks of the Monte Carlo records" in outcome.notes[0]
    assert outcome.notes[0].endswith("the first 1,000")
    image = dfc.load(compiled.save()[0])
    outcome = image.verify(vectors="chains.rsp", trials=0)
    assert (outcome.vectors, sum(outcome.skipped.values())) == (1, 5)
    Path("chains.rsp").write_text(mct("CBC").replace("9a1c", "9a1b"))
    with pytest.raises(dfc.VerificationError, match="Monte Carlo record at"):
        image.verify(vectors="chains.rsp", trials=0)


def test_an_image_runs_the_start_of_a_long_record(verify, monkeypatch):
    monkeypatch.setattr("dfc.verification.verify.MOST_BLOCKS", 4)
    verify(f"KEY = 0007\nPT = {'0009' * 6}\nCT = {f'{e(7, 9):04x}' * 6}", "ecb")
    compiled = dfc.compile("toy.df", "lpsp", effort="quick")
    assert "first 4 of the 6 blocks" in compiled.verify(vectors="chains.rsp", trials=0).notes[0]
