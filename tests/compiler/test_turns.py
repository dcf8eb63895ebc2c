from random import Random

import pytest

from dfc import dsl
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.analysis.turns import even_runs, slices_last
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.graph import Kind
from dfc.compiler.passes.recurrences import with_recurrences
from dfc.compiler.verify.sampling import random_session


def looped(turn):
    text = f"""
        layer plus(a: u90, b: u90) -> u90 = a + b
        cipher f(x: u90) -> u90 {{
            var (y, c) = (x, 1 as u90)
            for i in 0..80 {{ {turn} }}
            return y
        }}
    """
    return dsl.load_text(text, "f.df").graph()


@pytest.mark.parametrize(
    "turn",
    [
        "y = y * y + (i as u90)",
        "y = y * y ^ ((1000 - 7 * i) as u90)",
        "y = y * ((i % 20 * 3 + 1) as u90) + ((i << 30) as u90)",
        "c = c * 5\ny = y * y + c",
        "y = plus(plus(y, i), 500 - i)",
        "for _ in 0..3 { y = y * 3 + (i as u90) }",
        "y = y * 3 + (1 << i) ^ ((1 << 80 - i) - 1)",
        "y = y * 3 + (x << i) ^ (x >> 89 - i)",
        "y = y * 3 + (x >>> i) ^ (x <<< 85 - i)",
        "y = (y <<< i) + (y >> i) + x",
        "y = y * 3 + x ^ (y[80 - i] as u90) << i",
        "y = y * 3 + (y[i..i + 9] as u90)",
    ],
)
def test_turns_come_to_share_their_constants(turn):
    graph = looped(turn)
    new = with_recurrences(graph)
    session = random_session(graph.signature, 4, Random(0))
    assert interpret(new, session) == interpret(graph, session)
    live = [op for op, is_live in zip(new.ops, live_values(new), strict=True) if is_live]
    assert all(op.kind is Kind.CONST for op in live if op.known is not None)
    assert len({op.known for op in live}) < 16


def test_even_runs():
    assert list(even_runs([0, 2, 4, 9, 8, 7, 7])) == [range(3), range(3, 6), range(6, 7)]


def test_slices_of_slices_wait_for_their_use():
    graph = looped("y = y + ([b for w in split(x[0..88], 8) for b in split(w, 1)][i % 88] as u90)")
    live = [v for v, is_live in enumerate(live_values(graph)) if is_live and graph.ops[v].args]
    order = list(slices_last(graph, live))
    assert sorted(order) == live
    places = {value: place for place, value in enumerate(order)}
    assert all(places.get(arg, -1) < places[v] for v in order for arg in graph.ops[v].args)
    assert [graph.ops[v].kind for v in order[:5]] == [Kind.SLICE] * 4 + [Kind.ADD]
