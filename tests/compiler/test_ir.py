"""The graph's text form, its validator, and the passes that remove structure."""

from random import Random

import pytest

from dfc import dsl
from dfc.bundled import locate
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.arrays import PersistentArray
from dfc.compiler.ir.loop_tree import Repeat, find_loops, leaves, runs
from dfc.compiler.ir.parse import parse_graph
from dfc.compiler.ir.printing import graph_text
from dfc.compiler.ir.validate import InvalidGraphError, validate
from dfc.compiler.passes.unroll import unroll
from tests.loops import keeping_loops

SUMS = """
cipher f(once k: u8, x: u8[2]) -> u8
  %k: u8 = input k
  %a: u8 = input x[0]
  %b: u8 = input x[1]
  %w: u8 = array %a, %b
  %all = loop @turn, %w, %k, %k
  %last: u8 = result 0, %all
  %word: u8 = array_load %last, 1:u1
  return %word
region @turn f, 2 turns
  %i: u1 = index
  %w: u8 = param 0
  %idle: u8 = param 1
  %k: u8 = param 2
  %old: u8 = array_load %w, %i
  %sum = call @add, %old, %k
  %new: u8 = result 0, %sum
  %next: u8 = array_store %w, %i, %new
  return %next, %idle
region @add add
  %p: u8 = param 0
  %q: u8 = param 1
  %r: u8 = add %p, %q
  return %r
"""


def assert_reads(graph, text):
    validate(graph)
    assert graph_text(graph, scopes=False) == graph_text(parse_graph(text), scopes=False)


def test_unrolling_leaves_words_alone():
    after = """
    cipher f(once k: u8, x: u8[2]) -> u8
      %k: u8 = input k
      %a: u8 = input x[0]
      %b: u8 = input x[1]
      %first: u8 = add %a, %k
      %second: u8 = add %b, %k
      return %second
    """
    assert_reads(unroll(parse_graph(SUMS)), after)


def test_a_kept_loop_counts_selects_and_drops_what_is_idle():
    after = """
    cipher f(once k: u8, x: u8[2]) -> u8
      %k: u8 = input k
      %a: u8 = input x[0]
      %b: u8 = input x[1]
      %all = loop @turn, %a, %b, 0:u1, %k
      %word: u8 = result 1, %all
      return %word
    region @turn f, 2 turns
      %a: u8 = param 0
      %b: u8 = param 1
      %i: u1 = param 2
      %old: u8 = pick %i, %a, %b
      %k: u8 = param 3
      %new: u8 = add %old, %k
      %is0: u1 = eq %i, 0:u1
      %a2: u8 = select %is0, %new, %a
      %is1: u1 = eq %i, 1:u1
      %b2: u8 = select %is1, %new, %b
      %i2: u1 = add %i, 1:u1
      return %a2, %b2, %i2
    """
    with keeping_loops():
        assert_reads(unroll(parse_graph(SUMS), 0), after)


@pytest.mark.parametrize("name", ["aes_ctr.df", "rsa.df", "sha256.df"])
def test_the_text_reads_back(name):
    program = dsl.load(locate(name))
    once = next((port.name for port in program.signature().inputs if port.once), None)
    graph = program.structured(None, {once: 3} if once else {})
    assert_reads(graph, graph_text(graph))


def test_wrong_text_is_refused_at_its_line():
    for text in (SUMS.replace("%p, %q", "%p, %nothing"), SUMS.replace("add %p", "add + %p")):
        with pytest.raises(CompileError) as caught:
            parse_graph(text)
        assert caught.value.span.line == 24


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("%r: u8 = add", "%r: u9 = add"),
        ("%r: u8 = add %p, %q", "%r: u8 = add %p"),
        ("%q: u8 = param 1", "%q: u8 = param 2"),
        ("%q: u8 = param 1", "%q: u8 = index"),
        ("call @add, %old", "call @add, %w"),
        ("return %next, %idle", "return %new, %idle"),
        ("2 turns", "3 turns"),
        ("result 0, %sum", "result 1, %sum"),
        ("return %word", "return %last"),
        ("return %word", "return %all"),
        ("input x[1]", "input x[2]"),
        ("add %p, %q", "add 1:u8, 1:u8 (= 3)"),
        ("add %p, %q", "pick %p, %p, %q"),
        ("add %p, %q", "gfmul 0x13, %p, %q"),
    ],
)
def test_the_validator_finds(right, wrong):
    validate(parse_graph(SUMS))
    with pytest.raises(InvalidGraphError):
        validate(parse_graph(SUMS.replace(right, wrong)))


def test_every_version_of_an_array_keeps_its_words():
    rng, versions = Random(0), [(PersistentArray(enumerate([0] * 5)), [0] * 5)]
    for word in range(200):
        (array, words), at = rng.choice(versions), rng.randrange(5)
        assert list(array.words.values()) == words
        versions.append((array.stored(at, word), [*words[:at], word, *words[at + 1 :]]))


def test_loops_are_found_inside_and_around_those_that_are_given():
    given = [0, *[Repeat(10**6, (1, 1, 1)), 2] * 4]
    found = find_loops(given)
    assert found == (0, Repeat(4, (Repeat(10**6, (Repeat(3, (1,)),)), 2)))
    assert runs(found) == {0: 1, 1: 12 * 10**6, 2: 4}
    assert list(leaves(found)) == [0, 1, 2]
