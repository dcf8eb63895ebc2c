"""Programs past a limit are refused, naming a line; large ones within the limits are not."""

import gc
import sys

import pytest

from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.values import Session
from dfc.dsl import load, load_text


def cipher(body):
    return f"cipher f(x: u8) -> u8 {{\nvar s = x\n{body}\nreturn s\n}}"


def numbered(first, template, count):
    return "\n".join([first, *(template.format(i=i, j=i - 1) for i in range(1, count))])


TOO_LARGE = {
    "range": cipher("for i in 0..1 << 40 { s += 1 }"),
    "turns": cipher("for i in 0..1000000 { if i % 2 { s = (s + 1) ^ (s <<< 1) } }"),
    "nested loops": cipher("for i in 0..9999 { for j in 0..9999 { s += x } }"),
    "idle loops": cipher("for i in 0..9999 { for j in 0..9999 { for k in 0..9999 { } } }"),
    "comprehension": "const A = [0 for i in 0..99999 for j in 0..99999]",
    "doubling loops": cipher("for _ in 0..2 {" * 40 + "s += 1" + "}" * 40),
    "doubling calls": numbered("layer f0() -> u8 = 1", "layer f{i}() -> u8 = f{j}() + f{j}()", 60),
    "shift": "const A = 1 << 1000000000",
    "squares": numbered("const A0 = 3", "const A{i} = A{j} * A{j}", 40),
    "decimal": "const A = " + "9" * 5000,
    "hex": "const A = 0x" + "f" * 20000,
    "fill": "const A: u8[1000][1000][1000] = 0",
    "input": "cipher f(x: u8[1 << 60]) -> u8 = x[0]",
    "doubling array": numbered("const A0 = [0]", "const A{i} = A{j} ++ A{j}", 40),
    "doubling tuple": numbered("const A0 = 0", "const A{i} = (A{j}, A{j})", 40),
    "dimensions": "const A: u8" + "[1]" * 5000 + " = 0",
    "brackets": "const A = " + "(" * 5000 + "1" + ")" * 5000,
    "blocks": cipher("if 1 {" * 500 + "}" * 500),
    "prefixes": "const A = " + "~" * 5000 + "1",
    "choices": "const A = " + "0 ? 0 : " * 2000 + "1",
    "subscripts": "const A = [0]" + "[0]" * 5000,
    "clauses": "const A = [0 " + " ".join(f"for i{i} in [0]" for i in range(999)) + "]",
    "calls": numbered("layer f0() -> u8 = 0", "layer f{i}() -> u8 = f{j}()", 999),
    "constants": "\n".join(f"const A{i} = A{i + 1}" for i in range(999)) + "\nconst A999 = 0",
    "file": "#" * (3 << 20),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_refused(name):
    before = sys.getrecursionlimit()
    with pytest.raises(CompileError, match="limit of") as caught:
        load_text(TOO_LARGE[name]).check()
    assert caught.value.span.line >= 1
    assert len(str(caught.value)) < 5000
    assert gc.isenabled()
    assert sys.getrecursionlimit() == before


@pytest.mark.parametrize(
    ("turn", "said"),
    [("a ^= x", "750,000 operations"), ("let unused = 0..9 * len(a)", "20,000,000 steps")],
)
def test_a_loop_is_refused_by_its_pace(turn, said):
    with pytest.raises(CompileError, match=said) as caught:
        load_text(
            cipher(f"var a: u8[999] = x\nfor i in 0..99999 {{\nif i {{ {turn} }}\n}}")
        ).graph()
    assert caught.value.span.line == 4


def test_a_long_import_chain_is_refused(tmp_path):
    for i in range(300):
        (tmp_path / f"{i}.df").write_text(f'import "{i + 1}.df" as next')
    with pytest.raises(CompileError, match="limit of"):
        load(tmp_path / "0.df")


def run(text):
    return interpret(load_text(text).graph(), Session({}, ({"x": 1},)))


def test_work_that_never_runs_is_not_counted():
    never = "for i in 0..9999 { for j in 0..9999 { s += 1 } }"
    body = f"for k in 0..2 {{ if k > 5 {{ {never} }}\nfor m in 0..k / 9 {{ {never} }} }}"
    assert run(cipher(body)) == [1]


def test_a_long_chain_of_operators_is_not_deep():
    assert run(cipher("s = x" + " + x" * 3000)) == [3001 % 256]


def test_depth_just_within_every_limit_at_once():
    layers = numbered("layer g0(x: u8) -> u8 = x", "layer g{i}(x: u8) -> u8 = PREFIXg{j}(x)", 190)
    assert run(layers.replace("PREFIX", "~" * 240) + "\n" + cipher("s = g189(x)")) == [1]


def test_a_large_table_can_be_filled_an_element_at_a_time():
    table = "layer table() -> u16[65536] {\nvar t: u16[65536] = 0\n"
    table += "for i in 1..65536 { t[i] = t[i - 1] + 3 }\nreturn t\n}\nconst T = table()\n"
    assert run(table + cipher("s = T[x as u16] as u8")) == [3]
