"""The record of the search's tuning, and what the search does with a placement it cannot route."""

import re
from dataclasses import asdict, replace
from pathlib import Path

import pytest

import dfc
from benchmarks.tuning import compile_tuned, overridden
from dfc.backends.ga144 import _search
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.chip import NODES
from dfc.backends.ga144.mapper.atoms import Role
from dfc.backends.ga144.mapper.candidates import Catalogue
from dfc.backends.ga144.mapper.emit import emit
from dfc.backends.ga144.mapper.place import Start, placement
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.search import Trial
from dfc.backends.ga144.mapper.tuning import TUNING
from dfc.compiler.interpreter.sessions import interpret
from tests.shapes import graph_of, prepare, session_for

ROOT = Path(__file__).resolve().parents[2]
MIX = ROOT / "tests/stored/mix.df"
BRIEF = replace(
    TUNING, work=replace(TUNING.work, global_per_second=300_000, detailed_per_second=10_000_000)
)
LOOKUP = """
    const S = [(x * x * x + 5 * x + x / 7) as u8 for x in 0..64]
    cipher f(x: u6) -> u8 = S[x]"""


def test_every_field_is_read():
    files = (f for f in (ROOT / "backends/ga144").rglob("*") if f.suffix in (".py", ".cpp", ".hpp"))
    read = set(re.findall(r"\.(\w+)", "".join(f.read_text() for f in files)))
    assert not {field for group in asdict(TUNING).values() for field in group} - read


@pytest.mark.parametrize(
    ("field", "value"), [("moves.reorderings", 1), ("global_placement.overflow_price", (90, 900))]
)
def test_a_field_changes_the_search_but_not_the_image_of_a_layout(tmp_path, field, value):
    usual = compile_tuned(MIX, BRIEF, effort="quick")
    tuned = compile_tuned(MIX, overridden(BRIEF, field, value), effort="quick")
    assert tuned.image != usual.image
    tuned.save_layout(tmp_path / "f.layout.json")
    assert dfc.compile(MIX, layout=tmp_path / "f.layout.json").image == tuned.image


def test_an_unknown_field_is_named():
    with pytest.raises(ValueError, match="no field `speed` among: global_turns"):
        overridden(TUNING, "moves.speed", 1)


def walled_in(servers):
    """The lookup is on 500, which no route reaches. The `servers` have their banks below them."""
    graph = graph_of(LOOKUP)
    problem = Catalogue(prepare(graph), Goal.LATENCY, 144, 2500).first(1)[0].problem
    homes = {
        group: 708 if atom.role >= Role.INPUT else 500 if atom.table else 608
        for atom, group in zip(problem.program.atoms, problem.groups, strict=True)
    }
    usable = {*NODES} - {708, 600, 501}
    banks = [(server - 100, 0, 0, server) for server in servers]
    return graph, problem, placement((708, 708), usable, 144, homes, banks)


def test_a_stranded_lookup_moves_to_a_server_that_routes_reach():
    graph, problem, start = walled_in([500, 607])
    tuning = _search.Tuning(TUNING)
    assert _search.route(problem.native, tuning, start, 0) is None
    mended = _search.GlobalPlacer(problem.native, tuning, start, (), 0).placement()
    image = emit(problem, _search.route(problem.native, tuning, mended, 0))
    session = session_for(graph)
    assert list(simulate.run(image, [session]).results[0]) == interpret(graph, session)


def test_an_unroutable_trial_ends_without_a_plan():
    _, problem, start = walled_in([500])
    trial = Trial(problem, Start(start), 1, 0)
    trial.search(0)
    list(trial.stages)
    assert not trial.routed


def test_the_portfolio_goes_on_without_an_unroutable_entry(monkeypatch):
    monkeypatch.setattr(_search, "route", lambda *_: None)
    assert compile_tuned(MIX, BRIEF, effort="quick").figures["nodes"] >= 2
    with pytest.raises(dfc.CompileError, match="the search found no layout"):
        compile_tuned(MIX, BRIEF, effort="quick", max_nodes=3)
