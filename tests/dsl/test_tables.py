"""Tables of several dimensions, read at indexes that are data."""

from collections import Counter
from itertools import product

import pytest

from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.values import Session
from dfc.dsl import load_text

TABLE = """const T: u8[3][5][2] =
    [[[(a * 97 + b * b * 13 + c * 41) % 256 for c in 0..2] for b in 0..5] for a in 0..3]"""


def entry(a, b, c):
    return (a * 97 + b * b * 13 + c * 41) % 256


def graph_of(body, **fixed):
    text = f"{TABLE}\ncipher f(once z: u1, x: u1, y: u2) -> u8 {{\n{body}\n}}"
    return load_text(text).graph(fixed=fixed)


@pytest.mark.parametrize(
    ("body", "model", "lookups"),
    [
        ("return T[x][y][z]", entry, 1),
        ("return T[2][y][x]", lambda x, y, z: entry(2, y, x), 1),
        ("return T[x][4][z]", lambda x, y, z: entry(x, 4, z), 1),
        ("return T[x][y][1]", lambda x, y, z: entry(x, y, 1), 1),
        ("return T[x][3][0]", lambda x, y, z: entry(x, 3, 0), 1),
        ("return T[x][y][z][2] as u8", lambda x, y, z: entry(x, y, z) >> 2 & 1, 1),
        ("let (p, q) = T[x][y]\nreturn p ^ q", lambda x, y, z: entry(x, y, 0) ^ entry(x, y, 1), 2),
        (
            "var t = T\nt[0][0][0] = 1\nlet a = t[x][y][z]\nt[1][2][0] = 7\nreturn a ^ t[x][y][z]",
            lambda *at: entry(*at) ^ 7 if at == (1, 2, 0) else 0,
            2,
        ),
        (
            "var c: u1 = 0\nvar s: u8 = 0\nfor _ in 0..2 { s ^= T[c][y][z]\nc ^= x }\nreturn s",
            lambda x, y, z: entry(0, y, z) ^ entry(x, y, z),
            2,
        ),
    ],
)
def test_each_word_takes_one_lookup(body, model, lookups):
    graph = graph_of(body)
    kinds = Counter(op.kind.name for op in graph.ops)
    assert (kinds["LOOKUP"], kinds["PICK"]) == (lookups, 0)
    for x, y, z in product(range(2), range(4), range(2)):
        assert interpret(graph, Session({"z": z}, ({"x": x, "y": y},))) == [model(x, y, z)]


def test_a_fixed_index_leaves_a_smaller_table():
    graph = graph_of("return T[x][y][z]", z=1)
    (table,) = (op.attr for op in graph.ops if op.kind.name == "LOOKUP")
    assert table == tuple(entry(x, y, 1) for x in range(2) for y in range(4))


def test_an_array_that_holds_data_is_still_read():
    graph = graph_of("var t = T\nt[1][2][0] = y as u8\nreturn t[x][y][z]")
    blocks = ({"x": 1, "y": 2}, {"x": 1, "y": 3})
    assert interpret(graph, Session({"z": 0}, blocks)) == [2, entry(1, 3, 0)]


@pytest.mark.parametrize(
    ("read", "message"),
    [("T[x][y][y]", "needs 4 elements"), ("T[x][5][z]", "out of range"), ("T[y][x][z]", "has 3")],
)
def test_each_index_is_checked_against_its_own_dimension(read, message):
    with pytest.raises(CompileError, match=message):
        graph_of(f"return {read}")
