"""The emitted C, as a user's program meets it."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import ziglang

import dfc
from tests.random_programs import program
from tests.shapes import SHAPES

SEEDS = range(200 if os.environ.get("DFC_LONG") else 10)

WIDE = """
param N = 163
cipher f(once m: uint(N), a: uint(N), b: uint(N), n: u9) -> uint(N)[9] {
    let (odd, top) = (m | 1 | 1 << N - 1, 1 << N - 1)
    let (x, y) = (a & top - 1, b & top - 1)
    let poly = 1 << N | (N == 163 ? 0xc9 : N == 64 ? 0x1b : 0x8d)
    return [
        montmul(a, y, odd), addmod(x, y, odd), submod(x, y, odd), a * b - m, a < b ? a + b : a >> n,
        (a <<< n) ^ (b >>> m) ^ (a << n), gfmul(a, b, poly), gfinv(a, poly),
        [a, b, m, x, y, odd, 0, 1][n[0..3]],
    ]
}
"""

CALLER = """
#include <string.h>
#include "speck.h"
#include "speck.h"

int main(void)
{
    const uint8_t key[SPECK_ENCRYPT_KEY_BYTES] = {0x19, 0x18, 0x11, 0x10, 9, 8, 1, 0};
    uint8_t data[SPECK_ENCRYPT_BLOCK_BYTES] = {0x65, 0x74, 0x69, 0x4c};
    static speck_encrypt_context context, zeros;
    speck_encrypt_session(&context, key);
    speck_encrypt_block(&context, data, data);
    speck_encrypt_wipe(&context);
    return memcmp(data, "\\xa8\\x68\\x42\\xf2", 4) || memcmp(&context, &zeros, sizeof zeros);
}
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs_are_right_and_clean_under_sanitizers(build, sanitizers, seed):
    compiled = build(program(seed), "c", unroll=None if seed % 2 else 0)
    assert compiled.verification.simulated_blocks > 16


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs_take_the_same_instructions_for_all_data(build, seed):
    compiled = build(program(1000 + seed), "rv32", unroll=None if seed % 2 else 0)
    assert compiled.verification.constant_time


@pytest.mark.parametrize("name", SHAPES)
def test_each_way_that_values_pass_between_turns(build, name):
    assert build(SHAPES[name], "c", unroll=0).verification.simulated_blocks > 16


@pytest.mark.parametrize(("target", "bits"), [("c", 163), ("c", 32), ("rv32", 163), ("rv32", 64)])
def test_wide_arithmetic(build, sanitizers, target, bits):
    assert build(WIDE, target, defines={"N": bits}).verification.simulated_blocks


@pytest.mark.parametrize("unroll", [None, 0])
def test_a_user_encrypts_in_place_and_wipes_the_context(tmp_path, unroll):
    dfc.compile("speck.df", "c", unroll=unroll).save(tmp_path)
    (tmp_path / "main.c").write_text(CALLER)
    subprocess.run(["cc", "-std=c99", "main.c", "speck.c"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0


@pytest.mark.parametrize("machine", ["msp430", "powerpc64"])
def test_the_c_suits_16_bit_and_64_bit_machines(build, tmp_path, machine):
    zig = Path(ziglang.__file__).with_name("zig")
    flags = ["-std=c99", "-ffreestanding", "-fsyntax-only", *os.environ["CFLAGS"].split()]
    for text in (WIDE, SHAPES["odd last turn"]):
        build(text, "c").save(tmp_path, force=True)
        command = [zig, "clang", f"--target={machine}", "-isystem", zig.parent / "lib/include"]
        done = subprocess.run([*command, *flags, "f.c"], cwd=tmp_path, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")


def test_the_result_may_overlap_an_input_that_it_reverses(build, tmp_path):
    build("cipher f(x: u8[64]) -> u8[64] = reverse(x)", "c").save(tmp_path)
    (tmp_path / "main.c").write_text(
        '#include "f.h"\nint main(void) { f_f_context c; uint8_t x[64] = {1}; x[63] = 2;'
        "f_f_session(&c); f_f_block(&c, x, x); return x[0] != 2 || x[63] != 1; }"
    )
    subprocess.run(["cc", "main.c", "f.c"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0


@pytest.mark.parametrize("target", ["c", "rv32"])
def test_no_name_of_the_users_can_break_the_c(build, tmp_path, target):
    names = ["context", "result", "RESULT", "NULL", "__asm__", "while", "w", "t0", "T0", "errno"]
    text = (
        "layer table0(x: u8) -> u8 = x + 1\n"
        f"cipher main({', '.join(f'{name}: u8' for name in names)}, none: u8[0]) -> u8 = "
        f"table0({' ^ '.join(names)})"
    )
    compiled = build(text, target, name='1 "*\\??-.df')
    assert compiled.run(**dict.fromkeys(names, 0) | {"T0": 6}) == b"\7"
    assert "void df_1_main_block(" in compiled.files()[".c"]
    assert '#include "' not in compiled.files()[".c"]


def test_the_prefix_is_a_name_or_is_refused(build):
    text = "cipher f(x: u8) -> u8 = ~x"
    assert "void mine_block(" in build(text, "c", prefix="mine").files()[".h"]
    with pytest.raises(dfc.UsageError, match="--prefix"):
        build(text, "c", prefix="a*/b")


def test_code_does_not_grow_with_the_rounds(build):
    text = """
        param ROUNDS = 1
        cipher f(x: u32[2]) -> u32[2] {
            var (a, b) = x
            for i in 0..ROUNDS { (a, b) = (b ^ i, (a <<< 7) + b) }
            return [a, b]
        }"""
    few, many = (build(text, "c", defines={"ROUNDS": n}, unroll=100) for n in (100, 1000))
    assert few.figures["source_lines"] == many.figures["source_lines"] < 100


@pytest.mark.parametrize(("bits", "unroll"), [(8, None), (40, None), (8, 100), (40, 100)])
def test_an_s_box_made_from_the_key_stays_in_the_context(build, sanitizers, bits, unroll):
    text = """
        param N = 8
        cipher f(once k: uint(N), x: uint(N)) -> uint(N) {
            var (box, v, y) = ([k for i in 0..64], k, x)
            for i in 0..64 {
                v = (v <<< 3) + (v ^ i)
                box[i] = v
            }
            for i in 0..4 { y = box[y[0..6]] ^ ([7] ++ box[0..7])[y[5..8]] }
            return y
        }"""
    source = build(text, "c", defines={"N": bits}, unroll=unroll).files()[".c"]
    assert 8 <= source.partition("void f_f_block")[2].count("context->kept[") <= 16


def test_only_a_source_with_a_table_gets_tables_and_a_warning(build):
    work = "gfmul(gfinv(x, 0x11b), x + 1, 0x11b) * 3 + (x >> 1)"
    plain = build(f"cipher f(x: u8) -> u8 = {work}", "c")
    assert (plain.figures["table_bytes"], plain.notes) == (0, ())
    assert "cache" not in plain.files()[".h"]
    tabled = build("const T = (1..257) as u8\ncipher f(x: u8) -> u8 = T[x]", "c")
    assert "not cache-safe" in tabled.notes[0]
    assert "cache" in tabled.files()[".h"]


@pytest.mark.parametrize("unroll", [None, 0])
def test_the_optimiser_is_kept_from_merging_shares(build, unroll):
    text = "cipher f(once k: u16, x: u16) -> u16 = (x ^ k) & (x <<< 1) ^ (k + x)"
    assert "hide(" in build(text, "c", mask=1, unroll=unroll).files()[".c"]
    assert "hide(" not in build(text, "c", unroll=unroll).files()[".c"]


def test_a_missing_compiler_gets_a_hint(build, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(dfc.UsageError, match="install a C compiler"):
        build("cipher f(x: u8) -> u8 = ~x", "c")


def test_an_image_can_bring_neither_text_nor_a_wild_index_into_the_c(build):
    compiled = build("cipher f(x: u8[2]) -> u8 = x[0] + x[1] + 5", "c")
    text = compiled.files()[".json"]

    def changed(kind, place, value):
        image = json.loads(text)
        steps = (step for block in image["program"]["blocks"] for step in block)
        next(step for step in steps if step[0] == kind)[place] = value
        return compiled.backend.read(json.dumps(image), "f.json")

    for damage in [("CONST", 3, "abort()"), ("RECEIVE", 3, [[0, 2]]), ("SEND", 3, [-1])]:
        with pytest.raises(dfc.ImageError, match="damaged"):
            changed(*damage)
    assert "abort(" not in changed("RECEIVE", 4, "*/ abort(); /*").code.source()
