import pytest

from dfc.compiler.errors import PreconditionError, UsageError
from dfc.compiler.interpreter.sessions import interpret, requirements_hold
from dfc.compiler.ir import galois
from dfc.compiler.ir.graph import Kind, Port
from dfc.compiler.ir.semantics import evaluate
from dfc.compiler.ir.values import Session, number_of, words_of
from dfc.dsl import load_text


@pytest.mark.parametrize(
    ("kind", "width", "args", "widths", "attr", "expected"),
    [
        (Kind.SUB, 4, (1, 2), (4, 4), None, 15),
        (Kind.SHL, 4, (1, 1 << 200), (4, 256), None, 0),
        (Kind.ROR, 5, (1, 6), (5, 3), None, 16),
        (Kind.SLICE, 8, (0xAB, 4), (8, 3), None, 0x0A),
        (Kind.CONCAT, 7, (1, 2, 3), (1, 4, 2), None, 0b11_0010_1),
        (Kind.SELECT, 4, (0, 5, 6), (1, 4, 4), None, 6),
        (Kind.LOOKUP, 4, (1,), (1,), (7, 9), 9),
        (Kind.PICK, 4, (0, 7, 9), (1, 4, 4), None, 7),
        (Kind.ADDMOD, 8, (250, 250, 251), (8, 8, 8), None, 249),
        (Kind.SUBMOD, 8, (0, 1, 251), (8, 8, 8), None, 250),
        (Kind.MONTMUL, 8, (255, 5, 251), (8, 8, 8), None, 4),
        (Kind.MONTMUL, 8, (0, 5, 1), (8, 8, 8), None, 0),
    ],
)
def test_evaluate(kind, width, args, widths, attr, expected):
    assert evaluate(kind, width, args, widths, attr) == expected


@pytest.mark.parametrize("kind", [Kind.ADDMOD, Kind.SUBMOD, Kind.MONTMUL])
def test_evaluate_gives_a_word_for_a_broken_precondition(kind):
    assert 0 <= evaluate(kind, 8, (200, 100, 0), (8, 8, 8), None) < 256


def test_irreducible_polynomials_are_as_many_as_gauss_counted():
    counts = [sum(map(galois.is_irreducible, range(1 << n, 2 << n))) for n in range(1, 11)]
    assert counts == [2, 1, 2, 3, 6, 9, 18, 30, 56, 99]


def test_every_inverse_inverts():
    assert {galois.multiply(a, galois.invert(a, 0x11B), 0x11B) for a in range(1, 256)} == {1}


def test_hex_form():
    port = Port("x", 12, (2,))
    assert words_of(port, 0x0ABC_0001) == [0xABC, 1]
    assert number_of(port, [0xABC, 1]) == 0x0ABC_0001
    for wrong in (0x1000, 1 << 32, -1):
        with pytest.raises(UsageError, match="does not fit"):
            words_of(port, wrong)


GUARDED = """cipher f(once m: u16, x: u16) -> u16 {
    require m != 0, "the modulus is not zero"
    require x != 9999, "x is not 9999"
    state sum: u16 = 0
    let unused = montmul(x, x, m)
    sum = addmod(sum, x, m)
    return sum
}"""


def session(m, *xs):
    return Session({"m": m}, tuple({"x": x} for x in xs))


def test_state_is_carried_and_dead_operations_are_skipped():
    assert interpret(load_text(GUARDED).graph(), session(10, 7, 7, 7)) == [7, 4, 1]


@pytest.mark.parametrize(
    ("inputs", "line", "holds"),
    [(session(0), 2, False), (session(10, 1, 9999), 3, False), (session(4321, 4321), 6, True)],
)
def test_a_broken_precondition_names_its_line_and_no_value(inputs, line, holds):
    graph = load_text(GUARDED).graph()
    with pytest.raises(PreconditionError) as caught:
        interpret(graph, inputs)
    assert caught.value.span.line == line
    assert "4321" not in str(caught.value)
    assert f"{4321:x}" not in str(caught.value)
    assert requirements_hold(graph, inputs) == holds


def test_a_called_cipher_keeps_its_requirement():
    graph = load_text("""cipher f(once m: u16, x: u16) -> u16 = g(x + 1)
        cipher g(x: u16) -> u16 { require x != 0, "not zero"
        return x }""").graph()
    assert requirements_hold(graph, session(0, 0))
    assert not requirements_hold(graph, session(0, 0xFFFF))


def test_a_missing_input_is_named():
    with pytest.raises(UsageError, match="`m` has no value"):
        interpret(load_text(GUARDED).graph(), Session({}, ()))
