"""Where the records of a vector file start and end, and that none is lost between them."""

import pytest

import dfc

PROGRAM = """cipher add(once key: u16, block: u16) -> u16 = block + key
cipher mac(once key: u16, message: u8[1]) -> u8[16] = [message[0] for _ in 0..16]
"""
GOOD = "COUNT = 0\nKEY = 0100\nPT = 0023\nCT = 0123\n"


@pytest.fixture
def verify(tmp_path):
    (program := tmp_path / "add.df").write_text(PROGRAM)

    def run(text, entry="add"):
        (path := tmp_path / "answers.rsp").write_text(text)
        return dfc.Source(program, entry=entry).verify(vectors=path, trials=0)

    return run


@pytest.mark.parametrize("spacing", ["\n", "\n\n"])
@pytest.mark.parametrize(
    "text",
    [
        GOOD + "\nClef = 0200\nClair = 0045\nChiffre = {}\n",
        GOOD + "\nK = 0200\nIn = 0045\nOut = {}\n",
        GOOD.replace("CT", "Sum") + "\nClef = 0200\nClair = 0045\nChiffre = {}\n",
        "KEY = 0100\n\nCOUNT = 0\nPT = 0023\nCT = 0123\n\nK=0200\n\nCOUNT = 1\nPT = 0045\nCT = {}",
        "KEY = 0100\nCOUNT = 0\nPT = 0023\nCT = 0123\nKEY = 0200\nCOUNT = 1\nPT = 0045\nCT = {}",
        "KEY = 0100\n\nPT = 0023\nCT = 0123\n\nKEY = 0200\n\nPT = 0045\nCT = {}",
        "KEY = 0200\n\nPT = 0023\nCT = 0223\n\nPT = 0045\nCT = {}",
        "KEY = 0200\nPT = 0023\nCT = 0223\nPT = 0045\nCT = {}",
        GOOD + "\nCOUNT = 1\nKEY = 0200\n\nCT = {}\n\nPT = 0045\n",
        GOOD + "\nKEY = 0200\nPT = 0045\n\nCT = {}\n",
    ],
    ids=lambda _: "",
)
def test_the_second_record_is_tried_with_its_own_values(verify, text, spacing):
    text = text.replace("\n", spacing)
    outcome = verify(text.format("0245"))
    assert (outcome.vectors, outcome.skipped) == (2, {})
    with pytest.raises(dfc.VerificationError):
        verify(text.format("0246"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"{GOOD}\nX = 0045\nY = 0246\n", "only X for `key`, `block`"),
        (f"A = 0200\nB = 0045\nC = 0246\n\n{GOOD}", "no use for A, B, C"),
        (f"{GOOD}\nKEY = 0200\nPT = 0045\n", "no result among KEY, PT"),
    ],
    ids=lambda _: "",
)
def test_what_cannot_be_tried_is_counted(verify, text, reason):
    outcome = verify(text)
    assert (outcome.vectors, outcome.skipped) == (1, {reason: 1})


def test_unused_fields_are_named(verify):
    assert verify(f"{GOOD}Mask = 00ff\nAuthor = me\n").notes == (
        "these fields were not used: MASK",
    )


@pytest.mark.parametrize(
    "line",
    [
        "The next case has key 0200, with plaintext 0045 giving 0246",
        "The digest of the empty string is then 9f86d081884c7d65",
        "Secret (in hex): 0200",
        "Round key (2 bytes) = 0200",
        'F ("two words") = 0a46',
        "[COUNT = 1] X = 0200",
        "[KEY = 0200]",
        "KEY=0200 PT=0045 CT=0246",
        "COUNT = 1, KEY = 0200",
        'Msg = "abc"; MD = 0246',
    ],
)
def test_data_is_not_taken_for_prose(verify, line):
    for text, number in ((f"{GOOD}\n{line}\n", 6), (f"{line}\n\n{GOOD}", 1)):
        with pytest.raises(dfc.DfcError, match=f"rsp:{number}:1: .* not one `NAME = value`"):
            verify(text)


@pytest.mark.parametrize(
    "line",
    [
        "Written in 2019, on 03/04 at 09:05:07",
        "Block size: 16 bits",
        "The key may be any word",
        "# No Monte Carlo tests",
        "# The MCT data is in another file",
        "Monte Carlo tests are left out",
    ],
)
def test_prose_changes_nothing(verify, line):
    outcome = verify(f"{line}\n\n{GOOD}\n{line}\n\n{GOOD}")
    assert (outcome.vectors, outcome.skipped, outcome.chain_blocks) == (2, {}, 0)


def test_a_length_between_records_is_for_those_below(verify):
    record = "Mlen = {}\n\nCount = 0\nKey = 0001\nMsg = 00\nMac = " + "00" * 16 + "\n\n"
    outcome = verify(record.format(0) + record.format(1) + record.format(1), "mac")
    assert (outcome.vectors, outcome.skipped) == (2, {"MSG is not 1 bytes": 1})


@pytest.mark.parametrize(
    ("length", "size"), [("Tlen = 2", 2), ("TagLen = 16", 2), ("Tlen = 64", 8), ("TagLen = 8", 8)]
)
def test_a_shortened_tag_says_how_much_was_compared(verify, length, size):
    (note,) = verify(f"{length}\nKey = 0001\nMsg = 07\nMac = {'07' * size}\n", "mac").notes
    assert f"{8 * size} of the result's 128 bits" in note


@pytest.mark.parametrize(("length", "size"), [("Tlen = 16", 2), ("TagLen = 16", 15)])
def test_a_damaged_tag_does_not_pass_as_one_measured_in_bits(verify, length, size):
    with pytest.raises(dfc.DfcError, match=f"is 16, but MAC has {size} bytes"):
        verify(f"{length}\nKey = 0001\nMsg = 07\nMac = {'07' * size}\n", "mac")
