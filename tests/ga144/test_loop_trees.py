"""The search on loop trees of every shape, with the words that it makes run on the simulator."""

from random import Random

import pytest

from dfc.backends.ga144 import _search
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.check import check
from dfc.backends.ga144.machine.isa import Op
from dfc.backends.ga144.mapper.atoms import Atom, AtomProgram, Field, Role, Snippet
from dfc.backends.ga144.mapper.emit import emit
from dfc.backends.ga144.mapper.place import place
from dfc.backends.ga144.mapper.problem import Goal, make_problem
from dfc.backends.ga144.mapper.region import find_region
from dfc.backends.ga144.mapper.search import Trial
from dfc.backends.ga144.settings import Settings
from dfc.compiler.ir.values import Session
from tests.shapes import graph_of

GRAPH = graph_of("cipher f(x: u18) -> u18 = x")
WORDS = 1 << 18


def leaves(tree):
    for item in tree:
        yield from [item] if isinstance(item, int) else leaves(item[1])


def problem_of(monkeypatch, tree):
    """Block 1 reads x, the last writes it, and each between does x = 3x + its number."""
    last = max(leaves(tree)) + 1
    atoms = []

    def add(block, role, subject, inputs, outputs):
        atoms.append(Atom(role, subject, inputs, outputs, "f", GRAPH.span, block))

    add(1, Role.INPUT, Field((("x", 0),), 18), (), (0,))
    add(1, Role.WRITE, (0, 0), (0,), ())
    for block in range(2, last):
        ops = (Op.DUP, Op.DUP, Op.ADD, Op.ADD, Op.FETCH_P, Op.ADD)
        code = tuple((op, block * (op is Op.FETCH_P)) for op in ops)
        add(block, Role.READ, (0, 0), (), (2 * block,))
        add(block, Role.COMPUTE, Snippet(code, 1, extra_cells=2), (2 * block,), (2 * block + 1,))
        add(block, Role.WRITE, (0, 0), (2 * block + 1,), ())
    add(last, Role.READ, (0, 0), (), (1,))
    add(last, Role.OUTPUT, Field((("result", 0),), 18), (1,), ())
    native = _search.Problem
    with monkeypatch.context() as patch:
        patch.setattr(_search, "Problem", lambda *a: native(*a[:4], [1, *tree, last], a[5]))
        program = AtomProgram(GRAPH.signature, tuple(atoms), (), tuple(range(1, last + 1)))
        return make_problem(program, Goal.LATENCY)


def searched(problem, most_nodes=144):
    start = place(problem, find_region(Settings()), {}, most_nodes, (), 0)
    trial = Trial(problem, start, 1, 0)
    trial.search(0.02)
    list(trial.stages)
    return trial.plan


def expected(tree, x):
    for item in tree:
        if isinstance(item, int):
            x = (3 * x + item) % WORDS
        else:
            for _ in range(item[0]):
                x = expected(item[1], x)
    return x


def assert_runs_right(problem, plan, tree):
    image = emit(problem, plan)
    assert not check(image, Settings()).faults
    results = simulate.run(image, [Session({}, ({"x": 5}, {"x": 77}))]).results[0]
    assert list(results) == [expected(tree, 5), expected(tree, 77)]


def nest(depth):
    return [2] if depth == 0 else [(2, [*nest(depth - 1), depth + 2])]


@pytest.mark.parametrize(
    "tree",
    [
        [(5, [2, 3]), 2],
        [3, (5, [2, 3]), (4, [2, 3]), 4, (3, [(4, [4, 4])])],
        [(3, [2, (4, [3, 4]), 3, 3, 3]), (2, [])],
        [(400_000, [2])],
        [3, (262_147, [2, 3])],  # a prime, past one counter
        nest(5),
    ],
)
def test_loops_run_as_written(monkeypatch, tree):
    problem = problem_of(monkeypatch, tree)
    plan = searched(problem)
    assert plan.fits()
    assert_runs_right(problem, plan, tree)


def test_the_estimate_follows_the_counts(monkeypatch):
    short, long = (
        searched(problem_of(monkeypatch, [(count, [(100, [2]), 3])])).score().latency
        for count in (100, 1_000_000)
    )
    assert long / short == pytest.approx(10_000, rel=0.2)


@pytest.mark.parametrize("depth", [10, 26])
def test_a_nest_deeper_than_the_return_stack_does_not_fit(monkeypatch, depth):
    assert not searched(problem_of(monkeypatch, nest(depth))).fits()


@pytest.mark.parametrize(
    "tree", [[(1, [2])], [(1 << 20, [(1 << 20, [2])])], [(1 << 40, [2])], nest(40)]
)
def test_counts_out_of_range_are_refused(monkeypatch, tree):
    with pytest.raises(ValueError, match=r"turns|too often"):
        problem_of(monkeypatch, tree)


@pytest.mark.parametrize("seed", range(10))
def test_random_trees(monkeypatch, seed):
    random = Random(seed)

    def items(depth):
        return [
            (random.randint(2, 4), items(depth - 1))
            if depth and random.random() < 0.4
            else random.randint(2, 3)
            for _ in range(random.randint(1, 3))
        ]

    tree = [2, *items(2), 3]
    problem = problem_of(monkeypatch, tree)
    plan = searched(problem)
    assert plan.fits()
    assert_runs_right(problem, plan, tree)
