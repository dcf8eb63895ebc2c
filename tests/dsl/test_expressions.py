"""Each operator and built-in against Python, on known words, on data, and on fixed data."""

import random

import pytest

from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.values import Session
from dfc.dsl import load_text

NOTHING = Session({}, ({"x": 0},))


def value(expression, type_="int", declarations=""):
    """What an expression is worth at compile time, as Python ints and lists."""
    text = f"""{declarations}
layer it() -> {type_} = {expression}
cipher main(x: u1) -> u1 {{
    let unused = it()
    return x
}}"""
    return load_text(text).trace(None, NOTHING)[-1].result


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3", 7),
        ("10 - 3 - 2", 5),
        ("1 << 2 + 1", 8),
        ("6 & 3 << 1", 6),
        ("1 ^ 3 & 2", 3),
        ("1 | 1 ^ 1", 1),
        ("2 | 1 == 3", 1),
        ("1 < 2 && 2 < 1", 0),
        ("1 || 0 && 0", 1),
        ("0 || 0 ? 4 : 5", 5),
        ("0 ? 1 : 0 ? 2 : 3", 3),
        ("1 ? 0 ? 1 : 2 : 3", 2),
        ("-7 / 2", -4),
        ("-7 % 3", 2),
        ("7 % -3", -2),
        ("~5", -6),
        ("- -5", 5),
        ("3--2", 5),
        ("-8 >> 1", -4),
        ("5 >> (1 << 100)", 0),
        ("0 << (1 << 100)", 0),
        ("1 << (3 as u2)", 8),
        ("(1 << 200) / (1 << 198)", 4),
        ("2 && 3", 1),
        ("0 && 1 / 0", 0),
        ("1 || [1][5]", 1),
        ("1 ? 2 : 1 / 0", 2),
        ("1_000 + 0x1B + 0X1b + 0b101 + 010", 1069),
        ('len(3..3) + len([]) + len(x"")', 0),
        ("[1, 2] ++ [3] |> len", 3),
        ("1 ? [1] : [1, 2] |> len", 1),
        ("[4, 5, 6][2 as u8]", 6),
        ("len(0..(3 as u8))", 3),
        ("(200 as u8 + 100) as int * 10", 440),
    ],
)
def test_ints(expression, expected):
    assert value(expression) == expected


@pytest.mark.parametrize(
    ("expression", "type_", "expected"),
    [
        ("-1 as u8", "u8", 255),
        ("~0 as u4", "u4", 15),
        ("0x1ff as u8 as u16", "u16", 255),
        ("2 * 200 as u8", "u8", 144),
        ("(0b0110 as u4)[1]", "u1", 1),
        ("(0xabcd as u16)[4..12]", "u8", 0xBC),
        ("(1 as u8) << 8", "u8", 0),
        ("(1 as u8) << (1 << 99)", "u8", 0),
        ("(1 as u8) <<< 9", "u8", 2),
        ("(1 as u5) >>> 6", "u5", 16),
        ("1..1 + 3", "int[3]", [1, 2, 3]),
        ("reverse(-1..2)", "int[3]", [1, 0, -1]),
        ("0..[1, 2] |> len", "int[2]", [0, 1]),
        ("(0..4) * 3 % 4", "int[4]", [0, 3, 2, 1]),
        ("1 << (0..3)", "int[3]", [1, 2, 4]),
        ("(1 as u8) <<< [1, 9]", "u8[2]", [2, 2]),
        ("[1, 2 as u4] + 15", "u4[2]", [0, 1]),
        ('x"01" ++ [2] ++ [] ++ x""', "u8[2]", [1, 2]),
        ('(x"" ++ [255]) + 1', "u8[1]", [0]),
        ('x"01 02" ^ 3 ++ x"04"', "u8[3]", [2, 1, 4]),
        ('~x"0f" ++ -x"01"', "u8[2]", [0xF0, 0xFF]),
        ('x"" ^ x"" <<< 1', "u8[0]", []),
        ('[[1, 2], x"0304"] - 2', "u8[2][2]", [[255, 0], [1, 2]]),
        ("[[1, 258]] as u8", "u8[1][2]", [[1, 2]]),
        ("[10 * i + j for i in 0..3 for j in 0..i]", "int[3]", [10, 20, 21]),
        ("[i for i in 0..0]", "u8[0][4]", []),
        ("[1, 2,][0..2][1..1]", "int[0]", []),
        ('X"0xDE AD\n  be_ef # note\n"', "u8[4]", [0xDE, 0xAD, 0xBE, 0xEF]),
        ('join(x"0102")', "u16", 0x0102),
        ('join_le(x"0102")', "u16", 0x0201),
        ('join([x"01", x"02"])', "u16", 0x0102),
        ("split(0x123 as u12, 4)", "u4[3]", [1, 2, 3]),
        ("split_le(0x123 as u12, 4)", "u4[3]", [3, 2, 1]),
        ("gfmul(0x57 as u8, 0x83, 0x11b)", "u8", 0xC1),
        ("gfinv(0x53 as u8, 0x11b)", "u8", 0xCA),
        ("gfinv(0 as u8, 0x11b)", "u8", 0),
        ("gfinv(1 as u1, 3)", "u1", 1),
        ("1 ? (1, [2]) : 0", "(u8, u8[1])", (1, [2])),
    ],
)
def test_words_and_arrays(expression, type_, expected):
    assert value(expression, type_) == expected


def test_pipes_pass_the_left_side_first():
    layers = "layer minus(a: int, b: int) -> int = a - b\nlayer twice(a: int) -> int = 2 * a"
    assert value("5 + 2 |> minus(3) |> twice |> twice()", "int", layers) == 16


def test_a_name_hides_a_builtin():
    assert value("len(3) + split", "int", "layer len(a: int) -> int = a + 1\nconst split = 1") == 5


def rotate(a, n, width):
    bits = f"{a:0{width}b}"
    return int(bits[n % width :] + bits[: n % width], 2)


MODELS = {
    "a ^ b": lambda a, b, w: a ^ b,
    "a & ~b": lambda a, b, w: a & ~b,
    "a | b": lambda a, b, w: a | b,
    "a + b": lambda a, b, w: a + b,
    "a - b": lambda a, b, w: a - b,
    "-a * b": lambda a, b, w: -a * b,
    "a << b": lambda a, b, w: a << min(b, w),
    "a >> b": lambda a, b, w: a >> b,
    "a <<< b": lambda a, b, w: rotate(a, b, w),
    "a >>> (b as u9)": lambda a, b, w: rotate(a, -(b % 512), w),
    "a << (b as u3)": lambda a, b, w: a << b % 8,
    "(a == b) as uint(W)": lambda a, b, w: a == b,
    "(a != b) as uint(W)": lambda a, b, w: a != b,
    "(a < b) as uint(W)": lambda a, b, w: a < b,
    "(a <= b) as uint(W)": lambda a, b, w: a <= b,
    "(a > b) as uint(W)": lambda a, b, w: a > b,
    "(1 >= b) as uint(W)": lambda a, b, w: b <= 1,
    "a[0] ? b : 1": lambda a, b, w: b if a & 1 else 1,
    "join(b[0] ? [a] : [1])": lambda a, b, w: a if b & 1 else 1,
    "[a, b, 1, 0, a][b as u2]": lambda a, b, w: [a, b, 1, 0][b % 4],
    "[[a, 1], [0, b]][a[0]][b[0]]": lambda a, b, w: [[a, 1], [0, b]][a & 1][b & 1],
    "([[0, 1], [1, 1]] as uint(W))[a[0]][b[0]]": lambda a, b, w: (a | b) & 1,
    "join_le(split(a, 1))": lambda a, b, w: int(f"{a:0{w}b}"[::-1], 2),
}


@pytest.mark.parametrize("width", [1, 7, 18, 64, 4096])
def test_operators_agree_on_data_fixed_data_and_known_words(width):
    rng = random.Random(width)
    top = (1 << width) - 1
    pairs = [(0, 0), (top, top), (top, 1), *[(rng.getrandbits(width), rng.getrandbits(width))] * 2]
    result = f"uint(W)[{len(MODELS)}]"
    program = load_text(f"""
        param W = {width}
        layer all(a: uint(W), b: uint(W)) -> {result} = [{", ".join(MODELS)}]
        cipher main(once a: uint(W), b: uint(W)) -> {result} = all(a, b)""")
    for a, b in pairs:
        words = [model(a, b, width) & top for model in MODELS.values()]
        expected = int.from_bytes(b"".join(word.to_bytes(-(-width // 8)) for word in words))
        session = Session({"a": a}, ({"b": b},))
        assert interpret(program.graph(), session) == [expected]
        assert interpret(program.graph(fixed={"a": a}), session) == [expected]
        assert program.trace(None, session)[0].result == words


def test_modular_arithmetic():
    rng = random.Random(1)
    m = rng.getrandbits(160) | 1 << 159 | 1
    a, b = rng.randrange(m), rng.randrange(m)
    calls = ", ".join(f"{name}({a} as u160, {b}, {m})" for name in ("addmod", "submod", "montmul"))
    assert value(f"[{calls}]", "u160[3]") == [(a + b) % m, (a - b) % m, a * b * pow(2, -160, m) % m]


def test_inverse_in_a_wide_field():
    poly = (
        "const F = 1 << 163 | 0xc9\nconst A = 0x2fe13c0537bbc11acaa07d793de4e6d5e5c94eee8 as u163"
    )
    assert value("gfmul(A, gfinv(A, F), F)", "u163", poly) == 1
