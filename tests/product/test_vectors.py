"""Vector files in the layouts that NIST, the AES contest, NESSIE and the LWC contest use."""

import hashlib
from pathlib import Path

import pytest
from Crypto.Cipher import AES, Ascon

import dfc
from tests.product.tiny import CIPHERTEXT, KEY, PLAINTEXT

RECORD = f"COUNT = 0\nKEY = {KEY}\nPLAINTEXT = {PLAINTEXT}\nCIPHERTEXT = {CIPHERTEXT}\n"
BACKWARDS = f"COUNT = 0\nKEY = {KEY}\nCIPHERTEXT = {CIPHERTEXT}\nPLAINTEXT = {PLAINTEXT}\n"
CAVP = f"# CAVS 11.1\n# Schlüssel\n\n[ENCRYPT]\n\n{RECORD}\n[DECRYPT]\n\n{BACKWARDS}"


@pytest.fixture
def verify(tmp_path):
    def run(content, program="aes.df", **options):
        path = tmp_path / "answers.rsp"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return dfc.Source(program, **options).verify(vectors=path, trials=0)

    return run


@pytest.mark.parametrize(
    "content",
    [
        CAVP.replace("\n", "\r\n"),
        CAVP.replace("\n", "\r"),
        CAVP.replace("\n", "\n\n"),
        CAVP.replace(" = ", "\t=\t").rstrip(),
        CAVP.lower(),
        CAVP.upper(),
        CAVP.encode("utf-8-sig"),
        CAVP.encode("utf-16"),
        CAVP.encode("utf-16-le"),
        CAVP.encode("cp1252"),
        RECORD + RECORD,
        (RECORD + RECORD).replace("COUNT = 0\n", ""),
        (RECORD + RECORD).replace("COUNT = 0\n", "", 1),
        f"=====\nFILENAME: ecb_vt.txt\n\nKEYSIZE=128\n\nKEY={KEY}\n\n"
        + f"I=1\nPT={PLAINTEXT}\nCT={CIPHERTEXT}\n\n" * 2,
        "Key size: 128 bits\n\nTest vectors -- set 1\n\n"
        + f"Set 1, vector#  0:\n   key={KEY[:16]}\n       {KEY[16:]}\n plain={PLAINTEXT}\n"
        f"cipher={CIPHERTEXT}\ndecrypted={PLAINTEXT}\nIterated 100 times={KEY}\n\n" * 2,
    ],
    ids=lambda _: "",
)
def test_every_layout_gives_the_same_two_records(verify, content):
    outcome = verify(content)
    assert (outcome.vectors, outcome.skipped) == (2, {})


def test_a_decryptor_reads_the_records_backwards(verify):
    assert verify(CAVP, entry="decrypt").vectors == 2


def test_a_wrong_record_is_named_and_the_reference_takes_sides(verify):
    with pytest.raises(dfc.VerificationError, match=r"answers\.rsp:6") as caught:
        verify(f"{RECORD}\n{RECORD.replace('69c4', '69c5')}")
    assert "agrees with the program" in caught.value.hint


def test_records_for_other_programs_are_counted(verify):
    others = [RECORD.replace(KEY, KEY * 2)] * 2 + [f"{RECORD}IV = {KEY}\n", f"{RECORD}FAIL\n"]
    outcome = verify("".join([RECORD, *others]))
    assert outcome.vectors == 1
    assert outcome.skipped == {
        "KEY is not 16 bytes": 2,
        "the program takes no IV": 1,
        "marked FAIL": 1,
    }


OPENER = """cipher decrypt(once key: u8, ct: u8[2], tag: u8) -> u8[3] {
    let good = (tag == ct[0] + ct[1] + key) as u8
    return ((ct ^ key) & -good) ++ [good]
}"""


@pytest.mark.parametrize("layout", ["CT = 1122\nTag = {}\n", "CT = 1122{}\n"])
def test_a_decryptor_must_accept_good_records_and_refuse_failing_ones(verify, tmp_path, layout):
    (program := tmp_path / "open.df").write_text(OPENER)
    good, forged = (f"Key = 01\n{layout.format(tag)}" for tag in (34, 35))
    assert verify(f"{good}PT = 1023\n\n{forged}FAIL\n", program).vectors == 2
    for wrong in (f"{good}FAIL\n", f"{forged}PT = 1023\n", f"{good}PT = 1024\n"):
        with pytest.raises(dfc.VerificationError):
            verify(wrong, program)


def test_a_message_of_several_blocks_is_one_session(verify):
    key, counter, message = bytes(range(16)), b"\xff" * 16, bytes(range(48))
    ciphertext = AES.new(key, AES.MODE_CTR, nonce=b"", initial_value=counter).encrypt(message)
    text = f"KEY = {key.hex()}\nIV = {counter.hex()}\nPT = {message.hex()}\nCT = {ciphertext.hex()}"
    assert verify(text, "aes_ctr.df").vectors == 1


@pytest.mark.parametrize("name", ["md5", "sha256"])
def test_messages_are_cut_to_their_length_and_padded(verify, name):
    text = "[L = 32]\n"
    for message in (bytes(range(size)) for size in (0, 1, 55, 56, 64, 130)):
        digest = hashlib.new(name, message).hexdigest()
        text += f"\nLen = {8 * len(message)}\nMsg = {message.hex() or '00'}\nMD = {digest}\n"
    assert verify(text, f"{name}.df").vectors == 6


@pytest.mark.parametrize("lengths", [(0, 0), (0, 3), (17, 0), (17, 3)])
def test_aead_records_are_chosen_by_their_lengths(verify, lengths):
    text = ""
    for associated, message in ((bytes(a), bytes(m)) for a in (0, 17) for m in (0, 3)):
        cipher = Ascon.new(bytes.fromhex(KEY), nonce=bytes.fromhex(PLAINTEXT))
        cipher.update(associated)
        sealed = b"".join(cipher.encrypt_and_digest(message)).hex().upper()
        text += f"Count = 1\nKey = {KEY}\nNonce = {PLAINTEXT}\nPT = {message.hex()}\n"
        text += f"AD = {associated.hex()}\nCT = {sealed}\n\n"
    defines = dict(zip(("AD_BYTES", "MESSAGE_BYTES"), lengths, strict=True))
    outcome = verify(text, "ascon.df", defines=defines)
    assert (outcome.vectors, sum(outcome.skipped.values())) == (1, 3)


def test_fields_of_any_name_go_to_inputs_params_and_the_result(verify, tmp_path):
    program = tmp_path / "f.df"
    program.write_text("param STEP = 10\ncipher f(a: u16, b: u8) -> u8[2] = [a as u8, b + STEP]")
    text = "STEP = 10\nB = 01\nA = 7\nX = 07\nY = 0b\n\nSTEP = 2\nB = 01\nA = 7\nX = 07\nY = 03\n"
    outcome = verify(text, Path(program))
    assert (outcome.vectors, outcome.skipped) == (1, {"needs -D STEP=2": 1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no records"),
        (bytes(range(128, 256)), "holds no records"),
        (RECORD.replace(KEY, KEY * 2), "no record of .* fits"),
        (RECORD.replace("69c4", "69x4"), r"rsp:4:1: .* is not hex"),
        (RECORD[:-2], r"rsp:4:1: .* odd number"),
        (RECORD.replace("KEY =", "KEY"), r"rsp:2:1: .* no `=`"),
        (f"# AESVS MCT test data for ECB\n[ENCRYPT]\n{RECORD}", "Monte Carlo"),
        (f"[L = 32]\nSeed = {KEY}\n\nCOUNT = 0\nMD = {KEY}\n", "Monte Carlo"),
    ],
    ids=lambda _: "",
)
def test_a_file_that_cannot_be_used_says_why(verify, content, message):
    with pytest.raises(dfc.DfcError, match=message):
        verify(content)
