"""Geometry, instruction words, and the text forms of an image."""

import random
from dataclasses import replace

import pytest

from benchmarks.busy_chip import busy_image
from dfc.backends.ga144.machine import chip
from dfc.backends.ga144.machine.assembler import assemble
from dfc.backends.ga144.machine.disassembler import disassemble, listing
from dfc.backends.ga144.machine.ga_source import ga_source
from dfc.backends.ga144.machine.image import Image, Node
from dfc.backends.ga144.machine.isa import Op, decode, encode
from dfc.compiler.errors import ImageError
from tests.ga144.ga_tools_checks import assert_ga_source_loads, assert_listing_assembles
from tests.ga144.rig import node, rig


def test_the_geometry_passes_its_self_test():
    assert list(chip.geometry_faults()) == []


def test_ports_alternate_with_rows_and_columns():
    assert [chip.port_towards(202, n) for n in (203, 201, 302, 102)] == [0x1D5, 0x175, 0x115, 0x145]
    assert [chip.port_towards(303, n) for n in (304, 302, 403, 203)] == [0x175, 0x1D5, 0x145, 0x115]
    assert chip.neighbours(0) == (1, 100)
    assert chip.neighbours(117) == (17, 116, 217)
    with pytest.raises(ValueError, match="not neighbours"):
        chip.port_towards(17, 100)


def test_the_words_that_greenarrays_publishes():
    assert assemble(".\n@p a!\njump 0x1d5\ncall 0xa9") == (0x2C9B2, 0x04AB2, 0x101D5, 0x120A9)


def test_decoding_survives_encoding():
    for word in random.Random(0).sample(range(1 << 18), 5000):
        assert decode(encode(*decode(word))) == decode(word)


def test_a_slot_2_jump_reaches_the_page_after_its_literal():
    words = assemble("0\n" * 6 + "@p . jump there\n5\n.\nthere: ;")
    assert decode(words[6]).destination(6) == 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (". . . xor", "`xor` does not fit in slot 3"),
        (". . . . .", "holds 4 ops"),
        ("; dup", "nothing can follow `;`"),
        ("jump", "take a target"),
        ("dup 5", "take a target"),
        ("swap dup", "`swap` is not an op"),
        ("jump nowhere", "`nowhere` is not an op, a label or a number"),
        (". . jump 9", "slot 2 cannot reach 9"),
        (". jump right", "slot 1 cannot reach right"),
        ("0x40000", "not between 0 and 0x3ffff"),
        ("x: x: .", "`x` is taken"),
        ("0x05: .", "this word is at 0x01"),
    ],
)
def test_the_assembler_points_at_a_mistake(text, message):
    with pytest.raises(ImageError, match=message) as caught:
        assemble(f".\n{text}", "bad.f18")
    assert str(caught.value).startswith("bad.f18:2:1")


def test_the_assembler_refuses_a_65th_word():
    with pytest.raises(ImageError, match="65 words"):
        assemble(".\n" * 65)


def random_node(rng):
    return Node(tuple(rng.getrandbits(18) for _ in range(64)), p=0)


def test_any_ram_disassembles_to_text_that_assembles_to_it():
    rng = random.Random(1)
    for _ in range(100):
        original = random_node(rng)
        assert assemble(disassemble(original)) == original.ram


def test_a_listing_shows_literals_and_tables_as_data():
    code = node("@p xor | 0x2c9b2 | jump 0 | 0x2c9b2", data=frozenset({3}))
    lines = [line.partition("\\")[0].strip() for line in disassemble(code).splitlines()]
    assert lines == ["0x00: @p xor . .", "0x01: 0x2c9b2", "0x02: jump 0x00", "0x03: 0x2c9b2"]
    assert disassemble(node("0x2c9b2", role="table")) == "0x00: 0x2c9b2\n"


def every_op_in_every_slot():
    words = [
        encode([Op.DUP] * slot + [op], 5 if op.has_target else None)
        for op in Op
        for slot in range(4 if op.fits_last_slot else 3)
    ]
    # A node for each word, so that none is taken for another's literal.
    return Image({n: Node((word,), 0) for n, word in zip(chip.NODES, words, strict=False)}, ())


def random_chip():
    rng = random.Random(2)
    return Image({number: random_node(rng) for number in chip.NODES[::5]}, ())


def every_start_state():
    others = {
        8: node(p=chip.RIGHT),
        9: node("1 | 2", p=chip.UP, a=0, role="table"),
        10: node(p=chip.LEFT, b=0, stack=(0,)),
        11: node("." + "| ." * 63, p=0x23F, rstack=(0,)),
    }
    full = {"a": 0x3FFFF, "stack": tuple(range(10)), "rstack": tuple(range(20, 29))}
    return rig("@b !b jump 0", others=others, layers=("a\nnode 5 ( [b]é",), **full)


@pytest.mark.parametrize(
    "make", [every_op_in_every_slot, random_chip, every_start_state, busy_image]
)
def test_ga_tools_agrees(make):
    assert_listing_assembles(make())
    assert_ga_source_loads(make())


def test_text_forms_name_layers_and_keep_them_inside_comments():
    image = rig("@b !b jump 0")
    image = replace(image, nodes={608: replace(image.nodes[608], layers=("mix", "a\n(b)"))})
    for text in (listing(image), ga_source(image)):
        assert "\\ compute: mix, a??b?\n" in text
        assert "@b !b jump 0x00" in text
