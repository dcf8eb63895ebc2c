"""The Python API, as docs/api.md describes it."""

import re
from pathlib import Path

import pytest

import dfc
from tests.product import tiny
from tests.product.tiny import CIPHERTEXT, KEY, PLAINTEXT


@pytest.fixture
def mask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.install(monkeypatch)
    return dfc.compile("tiny.df")


def test_every_public_name_exists_and_is_documented():
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    for name in dfc.__all__:
        assert getattr(dfc, name).__name__ == name
        assert re.search(rf"`(dfc\.)?{name}\b", page)


@pytest.mark.parametrize("form", [str, bytes.fromhex, bytearray.fromhex, lambda t: int(t, 16)])
def test_a_value_is_hex_bytes_or_a_number(form):
    assert dfc.Source("aes.df").run(key=form(KEY), block=form(PLAINTEXT)).hex() == CIPHERTEXT


def test_a_list_of_blocks_gives_a_list(mask):
    assert mask.run(key=1, block=2) == b"\0\3"
    assert mask.run(key=1, block=[2]) == [b"\0\3"]
    assert mask.run(key=1, block=(2, 5)) == [b"\0\3", b"\0\4"]


@pytest.mark.parametrize("block", [-1, 1 << 16, b"\0", 1.5, None, []])
def test_a_value_that_does_not_fit_is_a_usage_error(mask, block):
    with pytest.raises(dfc.UsageError, match="block"):
        mask.run(key=1, block=block)


def test_inputs_of_each_block_must_come_equally_often():
    with pytest.raises(dfc.UsageError, match="there are 2 blocks"):
        dfc.Source("ascon.df").run(key=0, nonce=0, ad=[0, 0], plaintext=[0, 1])


def test_compile_writes_nothing_and_save_round_trips(mask):
    assert [path.name for path in Path().iterdir()] == ["tiny.df"]
    assert mask.summary["verified"]
    loaded = dfc.load(mask.save("out")[0])
    assert (loaded.signature, loaded.figures) == (mask.signature, mask.figures)
    assert not loaded.summary["verified"]
    assert loaded.verify("tiny.df", trials=2).tests == 1
    assert loaded.summary["verified"]


def test_a_fixed_value_is_in_no_repr():
    source = dfc.Source("aes.df", fix={"key": KEY})
    assert source.run(block=PLAINTEXT).hex() == CIPHERTEXT
    assert "key" not in repr(source)
