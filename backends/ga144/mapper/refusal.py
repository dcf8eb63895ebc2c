"""Explains why a program does not fit, in the user's own layers and lines."""

from collections import Counter
from math import ceil

from dfc.backends.ga144.machine.chip import NODES, RAM_WORDS
from dfc.backends.ga144.mapper.atoms import Table
from dfc.backends.ga144.mapper.candidates import Candidate, weigh
from dfc.backends.ga144.mapper.estimate import LEAST_SHARE, code_words, fewest_nodes
from dfc.backends.ga144.settings import Settings
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.graph import Graph
from dfc.compiler.ir.rewrite import is_invented

_LAYERS_SHOWN = 5


def too_large(
    graph: Graph, smallest: Candidate | None, room: int, options: Settings, placed: bool
) -> CompileError:
    """`room` counts the host. Without a candidate, no rolling came near enough to be lowered.
    `placed` says whether any search got as far as starting."""
    words = _words_by_layer(smallest) if smallest else _weights_by_layer(graph)
    lines = _declarations(graph)
    rows = [
        f"  {layer} ({lines.get(layer, graph.span).file}:{lines.get(layer, graph.span).line}): "
        f"{round(100 * size / words.total())}% of the words"
        for layer, size in words.most_common(_LAYERS_SHOWN)
    ]
    if options.max_nodes is not None and options.max_nodes <= room:
        limit, remedy = f"--max-nodes {room}", "raise --max-nodes"
    elif room < len(NODES):
        limit, remedy = f"the {room} nodes that --avoid leaves within reach", "avoid fewer nodes"
    else:
        limit = f"the chip's {room} nodes of {RAM_WORDS} words"
        remedy = "write repeated work as a loop or as calls of one layer, or use smaller tables"
    if smallest is None:
        facts = "it needs many times that"
    elif (needed := max(LEAST_SHARE * smallest.nodes, fewest_nodes(smallest.problem))) > room:
        facts = f"it needs about {ceil(needed)} nodes"
    elif not placed:
        facts = "there is no place for its tables, each a node with up to three free neighbours"
    else:
        facts = "the search found no layout with room for its code and its routes"
        if options.effort != "high":
            remedy += "; a higher --effort or another --seed may find one"
    if graph.masked:
        remedy += "; or leave out --mask, which makes code several times larger"
    return CompileError(
        f"`{graph.signature.name}` does not fit {limit}: {facts}. The room goes to\n"
        + "\n".join(rows),
        span=lines.get(words.most_common(1)[0][0], graph.span),
        hint=remedy,
    )


def _words_by_layer(candidate: Candidate) -> Counter[str]:
    atoms = candidate.problem.program.atoms
    words: Counter[str] = Counter()
    tables: set[Table] = set()
    for atom, size in zip(atoms, code_words(candidate.problem), strict=True):
        words[atom.layer] += round(size)
        if atom.table and atom.table not in tables:
            tables.add(atom.table)
            words[atom.layer] += max(len(atom.table.words), atom.table.banks * RAM_WORDS)
    return words


def _weights_by_layer(graph: Graph) -> Counter[str]:
    words: Counter[str] = Counter()
    for op, live in zip(graph.ops, live_values(graph), strict=True):
        if live and op.args and op.known is None:
            words[op.scope.layer] += round(weigh(graph, op) + 0.5)
    return words


def _declarations(graph: Graph) -> dict[str, Span]:
    spans = {}
    for op in graph.ops:
        scope = op.scope
        if scope.layer not in spans:
            while scope.parent and scope.parent.layer == scope.layer:
                scope = scope.parent
            spans[scope.layer] = scope.origin if is_invented(scope.body) else scope.body
    return spans
