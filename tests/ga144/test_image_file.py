"""Images as JSON, whole and damaged."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.machine.check import check
from dfc.backends.ga144.machine.chip import UP
from dfc.backends.ga144.machine.image import Node, Work
from dfc.backends.ga144.machine.image_file import from_json, to_json
from dfc.backends.ga144.machine.simulate import run
from dfc.compiler.errors import DfcError, ImageError
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.ir.values import Session
from tests.ga144.rig import blocks, node, rig

IMAGE = replace(
    rig(
        "@b !b jump 0",
        a=0,
        stack=(1, 2),
        rstack=(3,),
        layers=("mix", 'é"'),
        lines=(Work("f.df", 3, "mix", 0, 12),),
        others={508: node("7 | 8", p=UP, role="table", data=frozenset({0, 1}))},
    ),
    signature=Signature(
        "f", (Port("x", 18, ()), Port("k", 4, (2, 3), True)), Port("result", 18, ())
    ),
)
TEXT = to_json(IMAGE)
UNSEALED = json.dumps({**json.loads(TEXT), "checksum": None})


def test_an_image_survives_its_file():
    assert from_json(TEXT, "f.json") == IMAGE
    assert from_json("\ufeff" + TEXT.replace("\n", "\r\n"), "f.json") == IMAGE


@pytest.mark.parametrize(("old", "new"), [('"N": 1', '"N": 2'), ('"508"', '"507"')])
def test_the_source_and_the_node_numbers_have_a_checksum(old, new):
    text = to_json(IMAGE, {"params": {"N": 1}}).replace(old, new)
    with pytest.raises(ImageError, match="node numbers do not match"):
        from_json(text, "f.json")
    assert len(from_json(json.dumps({**json.loads(text), "checksum": None}), "f.json").nodes) == 2


def test_an_input_may_be_an_empty_array():
    image = from_json(UNSEALED.replace("[2, 3]", "[2, 0]"), "f.json")
    assert image.signature.inputs[1] == Port("k", 4, (2, 0), True)
    assert check(image).proved
    assert run(image, [Session({"k": 0}, ({"x": 5},))]).results == ((5,),)


def test_a_bare_image_gets_a_signature_from_its_transfers():
    host = {
        "node": 8,
        "session": [{"to": 108, "value": 1}, {"to": 108, "name": "key", "bit": 120, "width": 8}],
        "block": [
            {"to": 108, "name": "block", "bit": 16, "width": 16},
            {"from": 108, "name": "result", "bit": 0, "width": 12},
        ],
    }
    bare = {"format": "dfc-ga144/1", "nodes": {"108": {"p": 0, "later": 1}}}
    image = from_json(json.dumps({**bare, "instances": [{"hosts": [host]}]}), "f.json")
    assert image.nodes == {108: Node((), 0)}
    assert image.signature.inputs == (Port("key", 128, (), once=True), Port("block", 32, ()))
    assert image.signature.result == Port("result", 12, ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cut short or is not JSON"),
        (TEXT[:200], "cut short"),
        ("[]", "does not have the .format"),
        ("[" * 100_000, "nested too deeply"),
        ("9" * 5000, "is damaged"),
        (TEXT.replace("ga144/1", "lpsp/1"), "does not have the .format"),
        (TEXT.replace("ga144/1", "ga144/2"), "dfc-ga144/2, which is newer"),
        (TEXT.replace('"508"', '"608"'), "appears twice"),
        (TEXT.replace('"508"', '"top"'), "not a node number"),
        (TEXT.replace('"508"', '"518"'), "518 is not on the chip"),
        (TEXT.replace('"p": 0', '"q": 0'), "nodes.608.p is missing"),
        (TEXT.replace("[7, 8]", "[7, true]"), r"nodes.508.ram\[1\] must be a whole number"),
        (TEXT.replace("[7, 8]", "[7, -1]"), "word 1 of RAM"),
        (TEXT.replace('"to"', '"at"'), 'needs either "to" or "from"'),
        (TEXT.replace('"bit": 0', '"bit": 100000000000'), "must lie within"),
        (TEXT.replace('"bit": 0', '"bit": 8'), "reaches past the 24 bits"),
        (TEXT.replace("[2, 3]", "[99999, 99999]"), "must have between"),
        (TEXT.replace("[2, 3]", "[2, -1]"), "must have between"),
        (TEXT.replace('"width": 4', '"width": 0'), "width must be at least 1"),
        (TEXT.replace('"mix"', '"\\u001b[2J"'), "cannot be printed"),
        (TEXT.replace('"instances"', '"other"'), "needs an instance"),
        (TEXT.replace('"bit": 0', '"bit": 1'), "do not match its checksum"),
    ],
    ids=range(22),
)
def test_a_bad_file_is_refused_with_its_reason(text, message):
    with pytest.raises(ImageError, match=message) as caught:
        from_json(text, "f.json")
    assert "f.json" in str(caught.value)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_no_damage_gives_anything_but_an_error_for_the_user():
    ran = refused = 0
    for index in range(len(list(places(json.loads(UNSEALED))))):
        for junk in (None, -1, 0, 19, 2**70, 1.5, "x", [], [[]], {}):
            document = json.loads(UNSEALED)
            parent, key = list(places(document))[index]
            parent[key] = junk
            try:
                image = from_json(json.dumps(document), "f.json")
                check(image, budget=10_000)
                run(image, blocks(1), budget=10_000)
                ran += 1
            except DfcError:
                refused += 1
    assert refused > ran > 0


def test_the_native_code_survives_random_words():
    rng = random.Random(0)
    for _ in range(300):
        nodes = {
            number: Node(
                tuple(rng.getrandbits(18) for _ in range(64)), rng.getrandbits(6), a=UP, b=0x1A5
            )
            for number in (608, 607, 609, 508)
        }
        image = replace(IMAGE, nodes=nodes)
        assert not check(image, budget=10_000).proved
        with pytest.raises(DfcError):
            run(image, blocks(*range(50)), budget=10_000)


@pytest.mark.parametrize(
    "nodes", [{900: Node((), 0)}, {708: Node((), 0)}, {608: Node((0,) * 65, 0)}]
)
def test_the_native_code_checks_for_itself(nodes):
    with pytest.raises(ValueError, match=r"off the chip or listed twice|too many words"):
        _simulator.prove(replace(IMAGE, nodes=nodes), [False], 100)


def test_the_example_in_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs" / "ga144.md").read_text()
    image = from_json(page.split("```json")[1].split("```")[0], "ga144.md")
    assert run(image, [Session({"key": 0x0F}, ({"block": 0x3C},))]).results == ((0x33,),)
    assert check(image).proved
