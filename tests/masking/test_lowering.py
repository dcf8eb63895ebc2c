"""However a masked graph is rolled and lowered, its shares stay apart and nothing branches."""

from itertools import product
from random import Random
from typing import get_args

import pytest

from dfc.backends.ga144.mapper.atoms import atom_text
from dfc.backends.ga144.mapper.candidates import weigh
from dfc.backends.ga144.mapper.lower import lower
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.masking.circuit import Circuit
from dfc.compiler.masking.share import mask
from dfc.compiler.reroll import Irregular, Style, reroll
from dfc.compiler.reroll.choose import rollings
from dfc.compiler.reroll.coalesce import coalesce
from dfc.compiler.reroll.replay import replay
from tests.masking.lanes import leaking_atoms
from tests.masking.programs import CIPHERS
from tests.random_programs import program
from tests.shapes import LONG, SHAPES, graph_of, prepare, session_for

STYLES = [Style(*choice) for choice in product((False, True), get_args(Irregular), (1, 2))]
MOST_OPERATIONS = 20_000 if LONG else 4000


def assert_shares_stay_apart(masked, masking, seed):
    rng, graph = Random(seed), prepare(masked)
    session = session_for(graph, blocks=2)
    expected = interpret(masked, session)
    choices = [bodies for bodies, _ in rollings(graph, weigh)]
    tries = [(choices[-1], Style())]
    tries += [(rng.choice(choices), rng.choice(STYLES)) for _ in range(6 if LONG else 1)]
    routines = [routine for each in tries if (routine := reroll(graph, *each, 64))]
    assert routines
    for routine in routines:
        compact = rng.random() < 0.5
        routine = coalesce(routine) if compact else routine
        assert replay(routine, session) == expected
        leaking = leaking_atoms(lower(routine, compact, None, graph.span), masking)
        assert [atom_text(atom) for atom in leaking] == []


@pytest.mark.parametrize("name", [*CIPHERS, *SHAPES])
def test_each_shape_of_program(name):
    masked, masking = mask(graph_of({**SHAPES, **CIPHERS}[name]))
    if len(masked.ops) > MOST_OPERATIONS:
        pytest.skip("only with DFC_LONG")
    assert_shares_stay_apart(masked, masking, name)


@pytest.mark.parametrize("seed", range(500 if LONG else 15))
def test_random_programs(seed):
    try:
        masked, masking = mask(graph_of(program(seed)))
    except CompileError:
        pytest.skip("it cannot be masked")
    if len(masked.ops) > MOST_OPERATIONS:
        pytest.skip("it is too long")
    assert_shares_stay_apart(masked, masking, seed)


def test_a_table_is_copied_with_no_addresses_only_where_each_block_fills_a_whole_bank():
    def addresses_stored(entries):
        table = f"const T: u8[{entries}] = [(i * i * i / 7) as u8 for i in 0..{entries}]"
        index = f"u{entries.bit_length() - 1}"
        graph, masking = mask(graph_of(f"{table}\ncipher f(x: {index}) -> u8 = T[x]"))
        bodies, _ = [*rollings(graph, weigh)][-1]
        program = lower(reroll(graph, bodies, Style(), 64), False, None, graph.span)
        assert leaking_atoms(program, masking) == []
        return {len(atom.inputs) - 1 for atom in program.atoms if atom.table and not atom.outputs}

    assert addresses_stored(64) == {0}
    assert addresses_stored(32) == {1}


def test_the_check_finds_one_sum_in_the_wrong_order(monkeypatch):
    def blinded(out, word):
        return out.seal(out.sum(out.seal(out.sum(*word)), out.blind(out.width(word.first))))

    monkeypatch.setattr(Circuit, "blinded", blinded)
    graph, masking = mask(graph_of("cipher f(x: u16, y: u16) -> u16 = x & y"))
    program = lower(reroll(graph, set(), Style(), 64), False, None, graph.span)
    assert len(leaking_atoms(program, masking)) == 1
