"""Damaged images and layouts give errors of dfc's own, and never reach native code unchecked."""

import json
import os
from collections import Counter
from pathlib import Path
from random import Random

import pytest

import dfc
from dfc.backends.ga144 import mapper
from dfc.backends.ga144.machine import simulate

TRIALS = 20 if os.environ.get("DFC_LONG") else 1
JUNK = [None, True, "x", 1.5, [], {}, [[]], -1, 0, 64, 144, 718, 1 << 18, 1 << 29, 1 << 31, 1 << 70]
SPECK = {"key": "1918111009080100", "block": "6574694c"}


class SearchedError(Exception):
    """The layout was set aside."""


def place(parent, rng):
    """By a walk from the top, so that short members are hit as often as long ones."""
    key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    if parent[key] and isinstance(parent[key], dict | list) and rng.random() < 0.93:
        return place(parent[key], rng)
    return parent, key


def damage(document, rng):
    """Replace, nudge, drop, repeat or swap one part of a JSON document."""
    parent, key = place(document, rng)
    way = rng.randrange(6)
    if way < 3 and type(parent[key]) is int:
        parent[key] += rng.choice([-100, -2, -1, 1, 2, 100, 1 << rng.randrange(18)])
    elif way == 3:
        del parent[key]
    elif way == 4 and isinstance(parent, list):
        other = rng.randrange(len(parent))
        parent[key], parent[other] = parent[other], parent[rng.choice([key, other])]
    else:
        parent[key] = rng.choice(JUNK)


@pytest.mark.parametrize("suffix", [".json", ".layout"])
def test_cut_short_or_newer(compiled, cli, suffix):
    compiled("speck.df").save()
    compiled("speck.df").save_layout("speck.layout")
    path = Path("speck" + suffix)
    text = path.read_text()
    command = ["disasm", path] if suffix == ".json" else ["compile", "--layout", path]
    cuts = [(text[:length], "cut short") for length in range(60, len(text) - 2, len(text) // 8)]
    for damaged, reason in [*cuts, (text.replace('/1"', '/2"', 1), "newer")]:
        path.write_text(damaged)
        outcome = cli(*command)
        assert outcome.status == 1
        assert reason in outcome.err


def test_a_changed_word_is_refused_until_its_checksum_is_taken_out(compiled, cli):
    path = compiled("speck.df").save()[0]
    run = ["run", path, *(f"{name}={value}" for name, value in SPECK.items())]
    assert cli(*run).err == ""
    image = json.loads(path.read_text())
    number, node = next(item for item in image["nodes"].items() if item[1]["ram"])
    node["ram"][-1] ^= 1
    path.write_text(json.dumps(image))
    for outcome in (cli(*run), cli(*run, "--port", "missing")):
        assert (outcome.status, outcome.out) == (1, "")
        assert f"node {number} has changed" in outcome.err
    del node["checksum"]
    path.write_text(json.dumps(image))
    assert "checksum" not in cli(*run).err


def test_no_damage_that_is_accepted_gives_a_wrong_result(compiled, tmp_path):
    text, path, rng = compiled("speck.df").files()[".json"], tmp_path / "f.json", Random(1)
    digits = [at for at, character in enumerate(text) if character.isdigit()]
    in_hosts = [at for at in digits if at > text.index('"instances"')]
    refused = 0
    for at in [*rng.sample(digits, 60), *rng.sample(in_hosts, 40)]:
        path.write_text(text[:at] + str(int(text[at]) ^ 1) + text[at + 1 :])
        try:
            assert dfc.load(path).run(**SPECK).hex() == "a86842f2"
        except dfc.ImageError:
            refused += 1
    assert refused >= 40


def test_damaged_images(compiled, tmp_path, monkeypatch):
    monkeypatch.setitem(simulate.run.__kwdefaults__, "budget", 1_000_000)
    text, path, rng = compiled("speck.df").files()[".json"], tmp_path / "f.json", Random(0)
    text = text.replace('"checksum"', '"unchecked"')  # so that the damage reaches the simulator
    outcomes = Counter()
    for _ in range(300 * TRIALS):
        image = json.loads(text)
        damage(rng.choice([image, image["nodes"], image["instances"]]), rng)
        path.write_text(json.dumps(image))
        try:
            loaded = dfc.load(path)
            loaded.backend.listing(loaded.image)
            list(loaded.backend.notes(loaded.image, loaded.request.settings))
            loaded.run(**SPECK)
        except dfc.DfcError as error:
            outcomes[type(error)] += 1
    assert outcomes[dfc.ImageError] > 50
    assert outcomes[simulate.HaltedError] > 5


def test_damaged_decisions(compiled, tmp_path, monkeypatch):
    """With their checksum they are refused. Without it they are set aside, or still right."""

    def search(*_):
        raise SearchedError

    text, path, rng = compiled("speck.df").layout.text(), tmp_path / "layout", Random(0)
    monkeypatch.setattr(mapper, "find_instances", search)
    set_aside = 0
    for _ in range(40 * TRIALS):
        layout = json.loads(text)
        damage(layout["decisions"], rng)
        if json.dumps(layout) == json.dumps(json.loads(text)):
            continue
        path.write_text(json.dumps(layout))
        with pytest.raises(dfc.ImageError, match="checksum"):
            dfc.compile("speck.df", layout=path)
        path.write_text(json.dumps({**layout, "checksum": None}))
        try:
            assert dfc.compile("speck.df", layout=path).run(**SPECK).hex() == "a86842f2"
        except SearchedError:
            set_aside += 1
    assert set_aside > 10
