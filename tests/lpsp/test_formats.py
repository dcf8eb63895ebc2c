import json
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from dfc.backends.lpsp.machine.assembler import assemble
from dfc.backends.lpsp.machine.image_file import from_binary, from_json, to_binary, to_json
from dfc.backends.lpsp.machine.isa import Command, Unit, commands_in, issued_commands, stored_words
from dfc.backends.lpsp.machine.listing import listing
from dfc.backends.lpsp.machine.simulate import measure
from dfc.backends.lpsp.machine.store import encode, lay_out
from dfc.plugin import ImageError, SimulationError
from tests.lpsp.programs import HEADER, image_of, random_image

IMAGE = image_of(
    """
    READREG.0 #0 -> XOR2.1.a      @mix:12
    loop 3
        call 0
    end
    XOR2.1 u8 #0 -> WRITEREG.0.a
    WRITEREG.0 #1
    """,
    """
    cipher tiny
    once key u8[2][2]
    write key 8..32 at 2
    bound 12.5
    memory 4: deadbeef 1
    memory 9: 2
    sbox 0: 0c 05
    machine
        format = "dfc-lpsp-machine/1"
        name = "a; b"
        buffers.entries = 4
    end
    session
        PUSHIMM.3 #0x9e3779b9 -> WRITEREG.0.a
        WRITEREG.0 #3
    end
    subroutine 0
        READREG.0 #3 -> XOR2.1.b
        XOR2.1 -> XOR2.1.a
    end
    """,
)


def origins(image):
    return [(c.layer, c.line) for code in image.routines for c in commands_in(code)]


@pytest.mark.parametrize("image", [IMAGE, *map(random_image, range(5))], ids=range(6))
def test_every_form_reads_back(image):
    assert from_binary(to_binary(image), "a.bin") == image
    for again in (from_json(to_json(image, {"file": "a.df"}), "a.json"), assemble(listing(image))):
        assert (again, origins(again)) == (image, origins(image))


def test_sorting_the_keys_keeps_the_order_of_the_regions():
    image = replace(IMAGE, machine=replace(IMAGE.machine, regions=IMAGE.machine.regions[::-1]))
    assert from_json(json.dumps(json.loads(to_json(image)), sort_keys=True), "a.json") == image


def test_the_encoding_is_pinned():
    assert [encode(word).hex() for word in lay_out(IMAGE.routines)] == [
        "13200301950000009e3779b9", "152000010000000000000003", "830000000000000000000000",
        "142000018701000000000000", "800000000000000000000003", "82000000000000000000000a",
        "810000000000000000000000", "070801019500000000000000", "152000010000000000000001",
        "830000000000000000000000", "142000018741000000000003", "072001008701000000000000",
        "830000000000000000000000",
    ]  # fmt: skip
    assert sum(map(stored_words, IMAGE.routines)) == 13
    assert issued_commands(IMAGE.block, IMAGE.subroutines) == measure(IMAGE)[1].commands == 9


def test_a_name_stays_text_in_a_listing():
    image = replace(
        IMAGE, block=(Command(Unit.PUSHIMM, 0, 32, (), 1, layer="a ; é -> @b", line=3),)
    )
    assert origins(assemble(listing(image))) == origins(image)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("AND.0", "there is no unit AND"),
        ("ADD 0", "cannot read this command"),
        ("MUL.0 u32", "MUL has the sizes 4, 8, 16"),
        ("ADD.0 #32", "has 5 bits"),
        ("PUSHIMM.0", "needs an immediate"),
        ("ADD.16", "buffer overrun: tag 16"),
        ("ADD.0 -> OR.0.c", "no operand 3"),
        ("ADD.0 -> OR.0", "is no destination"),
        ("ADD.0 -> OR.0.a, OR.1.a, OR.2.a", "at most 2 destinations"),
        ("loop many", "write it as: loop 10"),
    ],
)
def test_the_assembler_points_at_a_wrong_line(line, message):
    with pytest.raises(ImageError, match=f"(?s)^a.lpsp:7:3: .*{message}"):
        assemble(f"{HEADER}block\n  {line}\nend\n", "a.lpsp")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not an LPSP listing"),
        ("format dfc-lpsp/2", "newer"),
        (HEADER, "no `block`"),
        (HEADER + "block\nPUSHIMM.0 #1", ":6:1: error: this has no `end`"),
        (HEADER + "machine\nformat = 1\nend", ":7:1: error: format is not"),
        (HEADER + "block\nloop 0\nPUSHIMM.0 #1\nend\nend", "a loop needs"),
        (HEADER + "block\ncall 0\nend", "missing or empty"),
        (HEADER + "block\ncall 0\nend\nsubroutine 0\ncall 0\nend", "recursive"),
        (HEADER + "block\n" + "loop 2\n" * 9 + "PUSHIMM.0 #1\n" + "end\n" * 10, "more than 8 deep"),
        (HEADER + "block\n" + "PUSHIMM.0 #1\n" * 16383 + "end", "the store has 16384"),
        (HEADER + "sbox 0: 100\nblock\nend", "does not fit 8 bits"),
        (HEADER + "memory 1024: 1\nblock\nend", "has 1024 places"),
        (HEADER + "write x 8..16 at 5\nblock\nend", "overlaps"),
        (HEADER + "input y u8\nwrite y 0..8 at 0\nblock\nend", "another input"),
        (HEADER + "write y 0..8 at 3\nblock\nend", "signature does not have"),
    ],
    ids=range(15),
)
def test_a_malformed_listing_is_refused(text, message):
    with pytest.raises(ImageError, match=message):
        assemble(text)


def test_a_newer_or_damaged_file_is_refused():
    with pytest.raises(ImageError, match="newer"):
        from_json(to_json(IMAGE).replace("dfc-lpsp/1", "dfc-lpsp/2"), "a.json")
    with pytest.raises(ImageError, match="newer"):
        from_binary(to_binary(IMAGE).replace(b"dfc-lpsp/1", b"dfc-lpsp/2"), "a.bin")
    with pytest.raises(ImageError, match="checksum"):
        from_binary(to_binary(IMAGE)[:-1], "a.bin")


def test_a_changed_listing_is_refused_until_its_checksum_is_deleted():
    text = listing(IMAGE)
    assert assemble(text.replace("  ", "\t").replace("\n", " \r\n\r\n") + "; a note") == IMAGE
    changed = text.replace("deadbeef", "deadbeee")
    with pytest.raises(ImageError, match=r"^a\.lpsp:2:1: .*checksum"):
        assemble(changed, "a.lpsp")
    first, _, rest = changed.split("\n", 2)
    assert assemble(f"{first}\n{rest}").memory[4] == 0xDEADBEEE


def damaged(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key = rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
        value[key] = damaged(value[key], rng)
        return value
    if isinstance(value, str) and value and rng.random() < 0.7:
        at = rng.randrange(len(value))
        return value[:at] + rng.choice("0128f") + value[at + 1 :]
    return rng.choice([None, -1, 0, 3, 2**70, 1.5, True, "", "x", [], {}, [[]]])


def test_any_damage_gives_a_message_or_an_image_that_loads():
    rng, text, lines, refused = random.Random(0), to_json(IMAGE), listing(IMAGE), 0
    for _ in range(600):
        at = rng.randrange(len(lines))
        for read, data in (
            (from_json, json.dumps(damaged(json.loads(text), rng))),
            (assemble, lines[:at] + rng.choice(["", "9", "\n", " ", "\0", "-"]) + lines[at + 1 :]),
        ):
            try:
                image = read(data, "damaged")
                if issued_commands(image.block, image.subroutines) < 1000:
                    measure(image)
            except (ImageError, SimulationError):
                refused += 1
    assert refused > 500


def test_the_assembler_runs_as_a_command(tmp_path):
    def command(name, data):
        (tmp_path / name).write_bytes(data)
        arguments = [sys.executable, "-m", "dfc.backends.lpsp", name]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)

    assert from_json(command("a.bin", to_binary(IMAGE)).stdout, "out") == IMAGE
    assert from_json(command("a.lpsp", listing(IMAGE).encode("utf-16")).stdout, "out") == IMAGE
    wrong = command("a.lpsp", f"{HEADER}block\nADD.0 #1\nend".encode())
    assert (wrong.returncode, wrong.stdout) == (1, "")
    assert "missing operand" in wrong.stderr
