"""The emulator's counts, and layers in hardware."""

import json
import re
from dataclasses import replace
from random import Random

import pytest
import unicorn

import dfc
from dfc.backends.cpu.cross import Binary
from dfc.backends.cpu.emulator import Core
from dfc.backends.cpu.hardware.machine import BUNDLED, machine_text, read_machine
from dfc.compiler.verify.sampling import random_session
from dfc.plugin import Session, TextFile
from dfc.request import request_of
from tests.random_programs import program

NESTED = """
layer step(x: u16, k: u16) -> u16 = (x <<< 3) + k
layer steps(start: u16[3], n: int) -> u16[3] {
    var s = start
    for i in 0..n { s = [s[1], s[2], step(s[0], s[1]) ^ i] }
    return s
}
layer job(s: u16[3]) -> u16[3] = steps(steps(s, 7) ^ 5, 7)
cipher f(x: u16[3]) -> u16[3] = steps(job(x), 4)
"""
STEPS = (
    '[accelerators.steps]\nround = "step"\nrounds_per_cycle = 3\ncycles = 1\nstart_cycles = 10\n'
)


@pytest.fixture(scope="module")
def esi():
    return dfc.compile("aes_transposed.df", "rv32", machine="esi-risc")


def test_aes_with_the_two_instructions(esi):
    assert esi.figures["hardware_cycles"] == 10 * 4 + 9 * 4
    assert esi.figures["instructions"] == esi.figures["model_cycles"] <= 488
    assert [circuit.layer for circuit in esi.image.program.circuits] == ["sub_shift", "mix_rows"]


def test_aes_in_software():
    assert dfc.compile("aes.df", "rv32").figures["instructions"] <= 1252
    small = dfc.compile("aes_transposed.df", "rv32", table_bytes=0).figures
    assert small["table_bytes"] == 256
    assert small["instructions"] <= 1641


def test_the_count_is_that_of_a_hook_on_every_instruction(esi):
    rolled = dfc.compile("aes_transposed.df", "rv32", machine="esi-risc", unroll=0)
    for compiled in (esi, rolled):
        core, seen = compiled.backend.core(compiled.image, 0), []
        core.engine.hook_add(
            unicorn.UC_HOOK_CODE, lambda *_, to=seen: to.append(1), begin=0x10000, end=1 << 20
        )
        _, counts = core.run(Session({"key": 1}, ({"block": 2},)))
        assert sum(count.instructions for count in counts) == len(seen)


def test_the_results_come_from_the_trapped_instructions(esi):
    program_, session = esi.image.program, Session({"key": 1}, ({"block": 2},))
    swapped = replace(esi.image, program=replace(program_, circuits=program_.circuits[::-1]))
    right, wrong = (esi.backend.simulate(i, [session], 0).results for i in (esi.image, swapped))
    assert right != wrong
    with pytest.raises(dfc.SimulationError, match="does not have"):
        Core(replace(program_, circuits=()), esi.image.binary, 4096, 0).run(session)


def test_damaged_machine_code_is_a_simulation_error(esi):
    data = esi.image.binary.data
    for filler in (b"\0", b"\xff", b"\x02\x80"):
        image = replace(
            esi.image, binary=Binary(data[:12] + (filler * len(data))[: len(data) - 12])
        )
        with pytest.raises(dfc.SimulationError):
            esi.backend.simulate(image, [Session({"key": 1}, ({"block": 2},))], 0)


def test_cycles_follow_the_rounds_and_only_the_core_pays_for_a_start(build):
    assert build(NESTED, machine=STEPS).figures["hardware_cycles"] == 2 * 14 + 13
    whole = build(NESTED, machine=f'{STEPS}[accelerators.job]\ncycles = 5\nfitted = ["cycles"]')
    assert whole.figures["hardware_cycles"] == 5 + 2 * 4 + 13
    assert whole.notes == ("these cycles were fitted to measurements: job.cycles",)


def test_constants_that_find_no_register_get_a_circuit_each(build):
    text = """
        layer g(a: u32, b: u32, n: int) -> u32 = (a <<< n) + b
        cipher f(x: u32, y: u32) -> u32 = g(g(g(x, y, 3), y, 9), x, 3)"""
    compiled = build(text, machine="[instructions.g]\ncycles = 2")
    assert len(compiled.image.program.circuits) == 2
    assert compiled.figures["model_cycles"] == compiled.figures["instructions"] + 3


def test_no_table_swallows_a_narrow_instruction(build):
    text = """
        const T = [gfinv(x as u8, 0x11b) for x in 0..256]
        layer g(x: u8) -> u8 = x * x + 3
        layer h(b: u1) -> u8 = b ? 5 as u8 : 9
        cipher f(x: u8) -> u8 = T[(g(T[x] + 1) + 7 <<< 1) + 9] ^ h(T[x][0])"""
    machine = "[instructions.g]\ncycles = 1\n[instructions.h]\ncycles = 2"
    assert build(text, machine=machine).figures["hardware_cycles"] == 3


def test_hwcrypt_on_the_stream_cipher_and_re_keying():
    for name, cycles in (("two_prg.df", 6), ("rekey.df", 56)):
        assert dfc.compile(name, "rv32", machine="hwcrypt").figures["hardware_cycles"] == cycles


def isaps_re_keying(defines, **options):
    """The image and its figures. `dfc.compile` would first run the file's many long tests."""
    source = dfc.Source("isap.df", entry="rekey", defines=defines)
    request = request_of("rv32", options)
    backend, settings = request.backend, request.settings
    image = backend.compile(source.graph_for(backend), settings, lambda *_: None, lambda *_: None)
    session = random_session(source.open_signature, 1, Random(0))
    (result,) = backend.simulate(image, [session], 0).results[0]
    assert result == int.from_bytes(source.run(**session.once, **session.blocks[0]))
    return image, backend.figures(image, settings, session)


def test_hwcrypt_on_isaps_re_keying_says_what_was_fitted():
    image, figures = isaps_re_keying({"A": 0, "REKEY_BYTES": 1}, machine="hwcrypt")
    assert figures["hardware_cycles"] == 14 + (1 + 8) * (1 + 12 // 3)
    assert "permute.cycles, permute.start_cycles, isap_rk.start_cycles" in image.notes[-1]


def test_a_round_that_is_called_from_many_places_is_not_copied_to_each():
    image, figures = isaps_re_keying({"REKEY_BYTES": 4})
    assert "noinline" in image.code.source()
    assert figures["code_bytes"] < 20_000


def test_random_layers_in_hardware(build):
    calls = 0
    for seed in range(16):
        if names := re.findall(r"^layer (\w+)", text := program(seed), re.MULTILINE):
            machine = "".join(f"[accelerators.{name}]\ncycles = 1\n" for name in names)
            try:
                compiled = build(text, machine=machine, unroll=None if seed % 2 else 0)
                calls += compiled.figures["hardware_cycles"]
            except dfc.CompileError as error:
                assert "in no layer that the machine names" in error.message
    assert calls >= 5


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ("[instructions.step]\ncycle = 1", "m.toml:3:1: .*`cycle` is not a known key.*`cycles`"),
        ("[instruction.step]\ncycles = 1", "m.toml:2:2: .*did you mean `instructions`"),
        ("[instructions.step]\ncycles = 1.5", "m.toml:3:1: .*whole number"),
        ('[instructions.step]\ncycles = "1"', "m.toml:3:1: .*without quotes"),
        ("[instructions.step]\ncycles =\u00a01", "m.toml:3:9: .*no-break space"),
        ("[accelerators.steps]\nround = \u201cstep\u201d", "m.toml:3:9: .*quotation mark"),
        ("[instructions.step]\ncycles = true", "whole number"),
        ("[instructions.step]", "m.toml:2:2: .*takes no time"),
        ("[instructions]\nstep = 1", "m.toml:3:1: .*not a table"),
        ("[instructions.step\n", "m.toml:2:.*not TOML"),
        ("[instructions.step]\ncycles = 1\n[accelerators.step]\ncycles = 1", "m.toml:4:.*both"),
        ('[instructions.step]\ncycles = 1\nfitted = ["round"]', "m.toml:4:1: .*`fitted`"),
        ("[instructions.step]\nrounds_per_cycle = 2", "no rounds to count"),
        ("[instructions.stepp]\ncycles = 1", "m.toml:2:2: .*no layer.*did you mean `step`"),
        ('[accelerators.steps]\nround = "stop"', "m.toml:2:2: .*`round`.*did you mean `step`"),
        ("[instructions.job]\ncycles = 1", r"f.df:9:.*gives 48.*\[accelerators.job\]"),
    ],
)
def test_a_wrong_description_gets_its_line_and_a_way_forward(build, machine, message):
    with pytest.raises(dfc.DfcError) as caught:
        build(NESTED, machine=machine)
    assert re.search(message, str(caught.value), re.DOTALL)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "not a machine description"), ('format = "dfc-cpu-machine/2"', "newer")],
)
def test_the_format_is_checked(text, message):
    with pytest.raises(dfc.UsageError, match=message):
        read_machine(TextFile("m.toml", text))


@pytest.mark.parametrize("name", BUNDLED)
def test_a_description_can_be_written_again(name):
    machine = read_machine(TextFile(name, BUNDLED[name].read_text()))
    assert read_machine(TextFile(name, machine_text(machine))) == machine


def test_explore_does_not_pay_twice_for_an_instruction_inside_another(tmp_path):
    path = tmp_path / "f.df"
    path.write_text(
        "layer inner(x: u32) -> u32 = x + 1\n"
        "layer outer(x: u32) -> u32 = inner(x) ^ x\n"
        "layer other(x: u32) -> u32 = x * x\n"
        "cipher f(x: u32) -> u32 = x |> outer |> other\n"
    )
    found = dfc.explore(path, "rv32", folder=tmp_path, jobs=1)
    cycles = {point.name: point.figures["hardware_cycles"] for point, _ in found.ranking}
    assert cycles["machine-all-instructions"] == cycles["machine-outer"] + cycles["machine-other"]


def test_explore_ranks_the_layer_that_is_dear_in_software_first(tmp_path):
    path = tmp_path / "f.df"
    path.write_text(
        "layer flip(x: u32) -> u32 = join(reverse(split(x, 1))) ^ x\n"
        "layer bump(x: u32) -> u32 = x + 1\n"
        "cipher f(x: u32) -> u32 = x |> flip |> bump |> flip\n"
    )
    found = dfc.explore(path, "rv32", folder=tmp_path, jobs=1)
    gains = {point.name: gain for point, gain in found.ranking}
    assert gains["machine-flip"] > 20 > gains["machine-bump"]
    assert [*gains][-1] == "machine-bump"
    stored = json.loads((tmp_path / "f.rv32.explore.json").read_text())
    assert {each["name"]: each["gain"] for each in stored["ranking"]} == gains
    best = found.ranking[0][0]
    assert dfc.compile(path, layout=best.layout).figures == best.figures
