"""Statements, declarations and line layout. Each program carries its answers as `test` lines."""

import pytest

import dfc
from dfc.compiler.errors import CompileError, PreconditionError, UsageError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.graph import Port
from dfc.compiler.ir.values import Session
from dfc.dsl import load, load_text

PROGRAMS = {
    "any order": """
        test f(1) == 7
        cipher f(x: uint(W)) -> uint(W) = g(x) + A
        layer g(x: u8) -> u8 = x + B
        const A = B * 2
        const B: u8 = N
        param N = W / 4
        param W = 8""",
    "values are copied": """
        layer spoil(m: u8[2][2]) -> u8[2][2] {
            var copy = m
            copy[0][0] = 9
            return copy
        }
        cipher f(x: u8) -> u8[12] {
            var m: u8[2][2] = x
            m[0][0] = 2
            let row = m[0]
            m[0][1] = 3
            let before = m
            var other = before[0]
            other[0] = 4
            m[1] = m[0]
            m[1][1] = 5
            let spoilt = spoil(m)
            for r in m { m[1][0] += r[0] }
            return row ++ before[0] ++ before[1] ++ other ++ m[0] ++ m[1]
        }
        test f(1) == [2, 1, 2, 3, 1, 1, 4, 3, 2, 3, 6, 5]""",
    "a table sees its writes": """
        cipher f(i: u1) -> u8[2] {
            var t: u8[2][1] = [[1], [2]]
            t[0][0] = 3
            let first = t[i]
            t[0][0] = 4
            return first ++ t[i]
        }
        test f(0) == [3, 4]""",
    "unpacking": """
        layer two(x: u8) -> (u8, u8[2]) = (x, [1, 2])
        cipher f(x: u8) -> u8[4] {
            var (a, (b, c)) = two(x)
            let (d, e): (u8, u8[2]) = (7, 0)
            var s = [a, b, c, d] + e[1]
            (a, b) = (b, a)
            (s[0], s[1..3]) = (s[3], [a, b])
            (a, b) = x[0] ? (a, 1) : (2, b)
            s[3] = 16 * a + b
            return s
        }
        test f(5) == [7, 1, 5, 0x11], f(4) == [7, 1, 4, 0x24]""",
    "updates": """
        cipher f(x: u8) -> u8[3] {
            var s = [x, x, x]
            s ^= 1
            s[0] &= 0x7f
            s[1] |= 0x10
            s[1..3] += [1, 2]
            s[0..2][1] -= 1
            s *= 3
            s[0] <<= 2
            s[1] >>= 1
            s[2] <<<= 3
            s[2] >>>= 1
            return s
        }
        test f(0x80) == [12, 0x59, 0x26]""",
    "loops and conditions": """
        const T: u8[3] = [2, 0, 1]
        cipher f(x: u8[3]) -> u8 {
            var n = 0
            var sum: u8 = 0
            for i in reverse(0..3) { sum = 10 * sum + x[i] }
            for t in T {
                if t == 0 { n += 1 } else if t == 1 { n += 10 } else { n += x[t..t] |> len }
                if t { for i in 0..t { n += 1 } }
            }
            for b in x { sum += b }
            for i in 5..5 { sum = x[99] }
            if [x[0], 0][1] { sum = x } else {}
            return sum + n
        }
        test f([3, 2, 1]) == 123 + 6 + 14""",
    "a carried word stays known": """
        cipher f(x: u8[4]) -> u8 {
            var i: u2 = 3
            var sum: u8 = 0
            for turn in 0..3 {
                i += 1
                if i == 1 { sum += 100 }
                sum += x[i] + x"10203040"[i] + (i[1] ? 1 : 0) + len(0..i)
            }
            return sum
        }
        test f([1, 2, 3, 4]) == 100 + 6 + 0x60 + 1 + 3""",
    "types use int parameters": """
        layer low(a: uint(w)[n], n: int, w: int) -> uint(w / 2)[n] = a as uint(w / 2)
        layer same(a: u4[2], b: u4[len(a)]) -> u4[len(b)] = a + b
        cipher f(x: u8[2]) -> u4[2] = same(low(x, 2, 8), [1, 1])
        test f(x"a1bf") == [2, 0]""",
    "a local hides a top-level name": """
        const n = 2
        layer g(x: u8) -> u8 = x + 1
        cipher f(n: u8[n], m: u8[n]) -> u8 {
            let g = g(n[0])
            let len = [len for len in m][1]
            for i in 0..1 { let t = 1 }
            let (t, i, u8) = (1, 2, 3)
            for _ in 0..1 { for _ in 0..1 {} }
            return g + len + t + i + u8 as u8
        }
        test f([1, 0], [0, 10]) == 18""",
    "state": """
        cipher f(x: u8, once k: u8) -> u8[3] {
            require x != 0xff, "not all ones"
            state a = k + 1
            state (b, c) = [a, 2 * a]
            state seen: u8[len([x, x])] = 0
            let out = [a, b ^ c, seen[1]]
            seen[1] = seen[0]
            seen[0] = x
            (a, b) = (b + x, a)
            return out
        }
        test f(1, 1) == [2, 6, 0], f(2, 1) == [3, 6, 0], f(3, 1) == [4, 7, 1],""",
    "ciphers as layers": """
        cipher f(once k: u8, x: u8) -> u8 = g(x, k) |> g(k)
        cipher g(once k: u8, x: u8) -> u8 { return k - x }
        test f(1, 5) == 3
        test g(1, 5) == 252""",
    "lines": """
        param N =
            2
        layer g(
            a: u8,
            b: u8,
        ) -> u8
        {
            return a
                # a comment between
                - b

                - 1
        }
        cipher f(x: u8) -> u8 {
            var (a, b,) = (x, x,)
            a = x[0]
                ? 1 as u8
                : 2
            (a, b) = (b, a)
            b +=
                1 +
                g(x, 1,)
                as u8
            for i in 0
                ..N { a += 1 } if N > 2 { a = 0 }
            else
            if N == 2 { a += 1 }
            else
            { a = 0 } return a
                |> g(b)
        }
        test f(3)
            == 2,
            f(4) == 1,
            with N = 2,
        reference f = "none"
        assert N == 2,
            "two"
        """,
    "soft keywords": """
        const reference = 1
        layer require(x: u8) -> u8 = x
        cipher f(x: u8) -> u8 { require (x != 0), "not zero"
            var require = [x +
                reference]
            require[0] += 1
            require = require + (
                require)
            var reference = require[0]
            reference ^= 1
            return reference
        }
        test f(1) == 7""",
    "a last if may return": """
        layer g(x: u8, n: int) -> u8 {
            assert n < 2, "n is 0 or 1"
            if n == 0 { return x } else { return 0 }
        }
        cipher f(x: u8) -> u8 = g(x, 0) + g(x, 1 as u8)
        test f(3) == 3""",
    "empty arrays": """
        cipher f(once none: u8[0], x: u8[2][0], y: u3) -> u3[1] = (none ++ x[1]) as u3 ++ [y]
        test f(x"", [[], []], 5) == [5]""",
    "text": r"""
        cipher f(x: u8[3]) -> u8[9] = x ++ "" ++ "\n\\\"\xfF#\t"
        test f("a c") == x"612063 0a5c22ff2309"
        """,
    "words of two widths side by side": """
        cipher f(a: u4, b: u8) -> u12 = (a as u12) << 8 | b as u12
        test f(0xa, 0xbc) == 0xabc""",
    "a bundled import": """
        param BITS = 256
        import "aes.df" as aes with KEY_BITS = BITS
        cipher f(x: u8) -> u8 = (aes.SBOX[x] |> aes.affine) + aes.ROUNDS
        test f(0x52) == 0x63 + 14
        test f(0x52) == 0x63 + 12 with BITS = 192
        test aes.affine(0) == 0x63""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_gives_its_answers(name):
    program = load_text(PROGRAMS[name])
    program.check()
    assert program.tests()
    for test in program.tests():
        configured = program.with_params(test.params)
        assert tuple(interpret(configured.graph(test.entry), test.session)) == test.expected
        fixed = configured.graph(test.entry, test.session.once)
        assert tuple(interpret(fixed, Session({}, test.session.blocks))) == test.expected


TWO = """
param N = 1
param M = N + 1
layer add(x: u12[2], n: int) -> u12[2] = x + n
layer both(x: u12[2]) -> (u12[2], int) = (add(x, M), 0)
cipher first(once k: u12, x: u12[2]) -> u12[2] {
    require k != 0, "the key is not zero"
    state s = add([k, k], 0)
    let (y, _) = both(x)
    s += y
    return s
}
cipher second(x: u8) -> u8 = x
reference second = "same"
test first(1, [1, 2]) == [5, 6], first(1, [0, 0]) == [8, 9] with N = 2
"""


def test_entries_params_and_references():
    program = load_text(TWO, "two.df", {"N": 5})
    assert program.entries == ("first", "second")
    assert program.params == {"N": 5, "M": 6}
    assert program.with_params({"M": 0}).params == {"N": 5, "M": 0}
    assert program.signature().inputs == (Port("k", 12, (), True), Port("x", 12, (2,)))
    assert program.reference() is None
    assert program.reference("second")[0] == "same"


def test_tests_ignore_defines_and_use_the_hex_form():
    (test,) = load_text(TWO, "two.df", {"M": 9}).tests()
    assert test.params == {"N": 2, "M": 3}
    assert test.session == Session({"k": 1}, ({"x": 0x0001_0002}, {"x": 0}))
    assert test.expected == (0x0005_0006, 0x0008_0009)
    assert test.span.line == 15


def test_the_earlier_blocks_of_a_test_need_no_answer(tmp_path):
    path = tmp_path / "two.df"
    text = TWO.replace("== [5, 6]", "").replace('reference second = "same"', "")
    assert load_text(text).tests()[0].expected == (None, 0x0008_0009)
    path.write_text(text)
    assert dfc.check(path).tests == 1
    path.write_text(text.replace("first(1, [1, 2])", "first(1, [1, 3])"))
    with pytest.raises(dfc.VerificationError, match="disagrees with this test"):
        dfc.check(path)


def test_trace_lists_calls_as_they_finish():
    calls = load_text(TWO).trace(None, Session({"k": 7}, ({"x": 0x0001_0002}, {"x": 0})))
    assert [(call.name, call.args, call.result) for call in calls] == [
        ("add", ([7, 7], 0), [7, 7]),
        ("add", ([1, 2], 2), [3, 4]),
        ("both", ([1, 2],), ([3, 4], 0)),
        ("add", ([0, 0], 2), [2, 2]),
        ("both", ([0, 0],), ([2, 2], 0)),
    ]


@pytest.mark.parametrize(
    ("use", "said"),
    [
        (lambda: load_text(TWO, defines={"n": 1}), "did you mean `N`"),
        (lambda: load_text(TWO).graph("secnd"), "did you mean `second`"),
        (lambda: load_text(TWO).graph(fixed={"x": 1}), "not a `once` input"),
        (lambda: load_text(TWO).graph(fixed={"k": 0x1000}), "does not fit"),
        (lambda: load("/"), "cannot read"),
    ],
)
def test_usage_errors(use, said):
    with pytest.raises(UsageError, match=said):
        use()


def test_a_fixed_input_must_meet_the_requirement():
    with pytest.raises(PreconditionError, match="the key is not zero"):
        load_text(TWO).graph(fixed={"k": 0})


def test_a_fixed_input_is_still_data():
    program = load_text("cipher f(once k: u1, x: u8) -> u8 { if k {}\nreturn x }")
    with pytest.raises(CompileError, match="depends on data"):
        program.graph(fixed={"k": 1})


def test_only_check_minds_a_name_on_a_side_not_taken():
    program = load_text("cipher f(x: u8) -> u8 = 1 ? x : nowhere")
    assert interpret(program.graph(), Session({}, ({"x": 3},))) == [3]
    with pytest.raises(CompileError, match="unknown name `nowhere`"):
        program.check()


def test_layers_that_cannot_be_tried_pass_check():
    program = load_text("""
        param N = 1
        layer needs_known(x: u8) -> u8 = [1, 2][x]
        layer needs_int(x: u8[n], n: int) -> u8 = x[5]
        layer only_if_large(x: u8[N]) -> u8 = x[5]
        cipher f(x: u8[N]) -> u8 = N > 5 ? only_if_large(x) : x[0]
        test needs_known(1) == 2""")
    assert program.check() == 1


def test_a_file_beside_wins_and_defines_stay_in_their_file(tmp_path):
    (tmp_path / "aes.df").write_text("param N = 1")
    (tmp_path / "main.df").write_text(
        'param N = 2\nimport "aes.df" as a\nimport "aes.df" as b with N = 4\n'
        "cipher f(x: u8) -> u8[3] = x + [N, a.N, b.N]"
    )
    graph = load(tmp_path / "main.df", {"N": 3}).graph()
    assert interpret(graph, Session({}, ({"x": 0},))) == [0x030104]


def test_an_import_cycle_lists_its_path(tmp_path):
    (tmp_path / "a.df").write_text('import "b.df" as b')
    (tmp_path / "b.df").write_text('import "./a.df" as a with N = 1')
    with pytest.raises(CompileError, match=r"a\.df -> .*b\.df -> .*a\.df"):
        load(tmp_path / "a.df")
