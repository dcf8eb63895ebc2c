"""Vector files in the layouts that NIST, the AES contest, NESSIE and the LWC contest use."""

import hashlib
import json
import re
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
        CAVP.replace(" = ", ": "),
        CAVP.replace(" = ", "\u00a0=\u200b "),
        CAVP.replace(KEY, f'"{KEY}"'),
        re.sub(r"= (\w{32})", r'= "\1"', CAVP),
        RECORD + RECORD,
        RECORD.replace("COUNT = 0\n", "") + RECORD.replace("KEY", "Comment = more\nKEY"),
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
        (RECORD.replace("KEY =", "KEY"), r"rsp:2:1: .* not one `NAME = value`"),
        (f"[L = 32]\nSeed = {KEY}\n\nCOUNT = 0\nMD = {KEY}\n", "Monte Carlo test of a hash"),
        (f"[PTlen = 256]\n{RECORD}", r"rsp:1:1: .* PTLEN is 256, but PLAINTEXT has only 128 bits"),
        (f"{RECORD}\n{KEY},{PLAINTEXT},{CIPHERTEXT}", r"rsp:6:1: .* not one `NAME = value`"),
        (f"{RECORD}\nKey -> 00 01", r"rsp:6:1: .* not one `NAME = value`"),
        (f"{RECORD}\n{KEY}", r"rsp:6:1: .* not one `NAME = value`"),
        ('{"testGroups": [\n{"tests": [}', r"rsp:2:12: .* not valid JSON"),
        ('{"testGroups": [{"tests": 3}]}', "not a list of objects"),
        ('[{"acvVersion": "1.0"}]', "holds no records"),
    ],
    ids=lambda _: "",
)
def test_a_file_that_cannot_be_used_says_why(verify, content, message):
    with pytest.raises(dfc.DfcError, match=message):
        verify(content)


MODES = """param A = 0
param M = 0
layer total(n: int, start: u8, data: u8[n]) -> u8 {
    var sum = start
    for byte in data { sum = (sum <<< 1) + byte + 1 }
    return sum
}
cipher mac(once key: u8, message: u8[M]) -> u8[2] = [total(M, key, message), key]
cipher seal(once key: u8, nonce: u8, ad: u8[A], pt: u8[M]) -> u8[M + 1] =
    (pt ^ key) ++ [total(A, nonce, ad)]
cipher sector(once key: u8[2], tweak: u8[16], block: u8) -> u8 =
    block + key[1] + tweak[0] - tweak[1]
"""


@pytest.fixture
def modes(verify, tmp_path):
    (program := tmp_path / "modes.df").write_text(MODES)

    def run(content, entry, **defines):
        outcome = verify(content, program, entry=entry, defines=defines)
        return outcome.vectors, outcome.skipped

    return run


def test_a_length_of_zero_empties_its_field(modes):
    text = "".join(
        f"Count = 0\nKlen = 1\nMlen = {size}\nTlen = 2\nKey = 10\nMsg = 00\nMac = {mac}\n"
        for size, mac in enumerate(["1010", "2110"])
    )
    assert modes(text, "mac") == (1, {"MSG is not 0 bytes": 1})
    assert modes(text, "mac", M=1) == (1, {"MSG is not 1 bytes": 1})


def test_lengths_hold_from_the_top_of_the_file_and_from_headers(modes):
    text = "Plen = 0\nTlen = 1\n" + "".join(
        f"[Alen = {size}, Nlen = 1]\nKey = 10\nCount = 0\nNonce = 03\nAdata = 00\n"
        f"CT = {tag}\nResult = Pass\nPayload = 00\n"
        "Count = 1\nNonce = 03\nAdata = 00\nCT = ff\nResult = Fail (2 - CT changed)\n"
        for size, tag in enumerate(["03", "07"])
    )
    assert modes(text, "seal") == (1, {"marked FAIL": 2, "ADATA is not 0 bytes": 1})
    assert modes(text, "seal", A=1) == (1, {"marked FAIL": 2, "ADATA is not 1 bytes": 1})


def test_a_shortened_tag_is_the_start_of_the_full_one(modes):
    text = "Tlen = 1\nKey = 10\nMsg = 00\nMac = {}\n"
    assert modes(text.format(21), "mac", M=1) == (1, {})
    with pytest.raises(dfc.VerificationError):
        modes(text.format(10), "mac", M=1)


@pytest.mark.parametrize("tweak", ["i = 0501" + "00" * 14, "DataUnitSeqNumber = 261"])
def test_a_tweak_is_given_as_bytes_or_as_a_sector_s_number(modes, tweak):
    text = f"COUNT = 1\nDataUnitLen = {{}}\nKey = 0010\n{tweak}\nPT = {{}}\nCT = {{}}\n"
    records = text.format(8, "20", "34") + text.format(16, 2020, 3434) + text.format(7, 20, 34)
    skipped = {"PT is not 1 bytes": 1, "CT is not a whole number of bytes": 1}
    assert modes(records, "sector") == (1, skipped)


def test_the_reason_for_skipping_names_the_field_that_does_not_fit(modes):
    text = "Key = 10\nNonce = 03\nPT = {}\nAD =\nCT = {}03\n"
    assert modes(text.format("", "") + text.format("00", 10), "seal") == (
        1,
        {"PT is not 0 bytes": 1},
    )


def test_no_record_is_lost(verify):
    wrong = RECORD.replace("69c4", "69c5").replace("COUNT = 0\n", "")
    for text in (RECORD + "\n" + wrong.replace(" = ", ": "), wrong + RECORD + "IV =\n"):
        with pytest.raises(dfc.VerificationError):
            verify(text)
    assert verify(f"{RECORD}COUNT = 1\n").skipped == {"no result among its fields": 1}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ('"" (empty string)', b""),
        ('"cafe"', b"cafe"),
        ('"a # b // c"', b"a # b // c"),
        ('"a...z0...9"', b"abcdefghijklmnopqrstuvwxyz0123456789"),
        ('9 times "1234567890"', b"1234567890" * 9),
        ("24 zero bits", bytes(3)),
        ("32-bit string:  1*00,80, 2*00", b"\0\x80\0\0"),
    ],
)
def test_nessie_s_messages(verify, written, message):
    digest = hashlib.md5(message).hexdigest()
    text = f"Set 1, vector#  0:\n  message={written}\n  hash={digest[:16]}\n       {digest[16:]}\n"
    outcome = verify(f'{text}Set 1, vector#100:\nmessage=9 million times "a"\nhash={KEY}', "md5.df")
    assert (outcome.vectors, outcome.skipped) == (1, {"MESSAGE is longer than 2 MiB": 1})


def backwards(text, size=16):
    data = bytes.fromhex(text)
    return b"".join(data[at : at + size][::-1] for at in range(0, len(data), size)).hex()


@pytest.mark.parametrize(
    ("values", "size", "named"),
    [
        ([CIPHERTEXT], 16, "of the result reversed"),
        ([KEY], 16, "of `key` reversed"),
        ([KEY, PLAINTEXT, CIPHERTEXT], 16, "of `key` and `block` and the result reversed"),
        ([PLAINTEXT, CIPHERTEXT], 4, "of each 4-byte word of `block` and the result reversed"),
    ],
)
def test_another_byte_order_is_pointed_out(verify, values, size, named):
    text = RECORD
    for value in values:
        text = text.replace(value, backwards(value, size))
    with pytest.raises(dfc.VerificationError) as caught:
        verify(text)
    assert named in caught.value.hint


def acvp(group, *tests):
    groups = [{"tgId": 1, **group, "tests": [{"tcId": n, **t} for n, t in enumerate(tests, 1)]}]
    return json.dumps([{"acvVersion": "1.0"}, {"vsId": 7, "testGroups": groups}], indent=1)


AFT = {"testType": "AFT", "direction": "encrypt", "keyLen": 128}


def test_acvp_in_one_file(verify):
    good = {"key": KEY, "pt": PLAINTEXT, "ct": CIPHERTEXT, "payloadLen": 0, "testPassed": True}
    outcome = verify(acvp(AFT, good, {**good, "testPassed": False, "reason": "changed"}))
    assert (outcome.vectors, outcome.skipped) == (1, {"marked FAIL": 1})
    with pytest.raises(dfc.VerificationError, match=r"answers\.rsp:23 \(tcId 2\)"):
        verify(acvp(AFT, good, {**good, "ct": KEY}))


def test_acvp_s_key_length_is_that_of_one_of_two_keys(modes):
    test = {"key": "0010", "sequenceNumber": 261, "pt": "20", "ct": "34"}
    assert modes(acvp({**AFT, "keyLen": 8}, test), "sector") == (1, {})


def test_acvp_s_answers_are_joined_to_its_prompt(tmp_path):
    prompt, answers = tmp_path / "prompt.json", tmp_path / "expectedResults.json"
    source = dfc.Source("aes.df")
    prompt.write_text(acvp(AFT, {"key": KEY, "pt": PLAINTEXT}))
    with pytest.raises(dfc.DfcError, match="expectedResults"):
        source.verify(vectors=prompt, trials=0)
    answers.write_text(acvp({}, {"ct": CIPHERTEXT}, {"ct": KEY}))
    for paths in ([prompt, answers], [answers, prompt], [prompt], [answers]):
        outcome = source.verify(vectors=paths, trials=0)
        assert (outcome.vectors, outcome.skipped) == (1, {"an answer to no test of the prompt": 1})
