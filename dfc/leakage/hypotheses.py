"""Works out from the graph what to guess, and what power each guess predicts.

The attacker knows some inputs and not the others. Where a value that depends on secrets alone meets
known data, its bits are what can be guessed: the key's own, or a round key's. Flipping each shows
which bits of the attacked values it reaches. Those are then cut into targets, each of which depends
on few enough secret bits to try them all. A target may also need bits that earlier ones find, as a
byte of a sum needs the carry from below: extend and prune.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cache
from itertools import groupby
from random import Random

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.errors import UsageError, short_name
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Scope, Value
from dfc.leakage import arrays
from dfc.leakage.inputs import Values

Bit = tuple[Value, int]

USUAL_BITS = 8
MOST_BITS = 12
_MOST_GUESSES = 1 << 16
_MOST_WORK = 2_000_000  # operations times secret bits, in the search for targets
_PROBES = 64
MOVES = {Kind.SLICE, Kind.CONCAT, Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR}


@dataclass(frozen=True, slots=True)
class Target:
    value: Value
    mask: int  # its bits whose weight is predicted
    guessed: tuple[Bit, ...]  # bit i of a guess is the i-th of these
    order: tuple[Value, ...]  # what computes it
    secrets: tuple[Value, ...]  # the values in `order` that the attacker cannot compute
    needs: tuple[Bit, ...] = ()  # secret bits that earlier targets guess
    assumed: int = field(default=0, repr=False)  # their values, once those have been attacked

    @property
    def guesses(self) -> int:
        return 1 << len(self.guessed)


def unmasked(graph: Graph, masks: Collection[str]) -> Graph:
    """With those inputs zero. An attacker cannot know them, and predicts the values behind them."""

    def cleared(op: Op) -> Op:
        is_mask = _input_of(graph, op) in masks
        return op._replace(kind=Kind.CONST, attr=None, known=0) if is_mask else op

    return replace(graph, ops=tuple(map(cleared, graph.ops))) if masks else graph


def targets_of(graph: Graph, named: str, known: Collection[str]) -> list[Target]:
    """`named` is a layer or the number of a line, and `known` the inputs that the attacker sees."""
    varies = depends_on(graph, known)
    what = f"line {named}" if named.isdecimal() else f"`{named}`"
    results = _first_results(graph, named, varies)
    if not results:
        raise UsageError(
            f"{what} computes nothing from {' or '.join(f'`{name}`' for name in known)}",
            hint="name a layer or a line in which the key has just met those inputs",
        )
    unknown = {value for value in range(len(graph.ops)) if _is_secret(graph, value, varies)}
    targets: list[Target] = []
    covered: set[Bit] = set()
    work = fewest = 0
    for value in results:
        order = arrays.cone(graph, [value], unknown)
        secrets = tuple(each for each in order if each in unknown)
        bits = [(secret, bit) for secret in secrets for bit in range(graph.ops[secret].width)]
        if (work := work + len(order) * len(bits)) > _MOST_WORK:
            fewest = fewest or len(bits)
            break
        supports = _supports(graph, order, secrets, bits)
        fewest = min(filter(None, [fewest, *map(len, supports)]), default=0)
        for mask, guessed, needs in _pieces(supports):
            if not covered.issuperset(guessed):
                covered |= guessed
                own, earlier = tuple(sorted(guessed)), tuple(sorted(needs))
                targets.append(Target(value, mask, own, tuple(order), secrets, earlier))
    if not targets and not fewest:
        raise UsageError(
            f"no secret has reached {what} when it first runs", hint="name a later layer or line"
        )
    if not targets:
        raise UsageError(
            f"a bit of {what} depends on {fewest} secret bits, and CPA guesses at most {MOST_BITS}",
            hint="name an earlier layer or line",
        )
    if (guesses := sum(target.guesses for target in targets)) > _MOST_GUESSES:
        raise UsageError(
            f"{what} needs {guesses:,} guesses, and CPA makes at most {_MOST_GUESSES:,}",
            hint="name an earlier layer or line",
        )
    return targets


def predicted_words(
    graph: Graph, target: Target, given: Mapping[Value, arrays.Words], guesses: Sequence[int]
) -> dict[Value, arrays.Words]:
    """The target's word and all that computes it: a row for each row of what is given, and a column
    for each guess. A secret that is given supplies the bits that are not guessed."""
    words, numbers = dict(given), np.array(guesses)
    for secret in target.secrets:
        width = graph.ops[secret].width
        assumed = sum(
            (target.assumed >> index & 1) << bit
            for index, (owner, bit) in enumerate(target.needs)
            if owner == secret
        )
        word = given.get(secret, arrays.words([[assumed]], width))
        for index, (owner, bit) in enumerate(target.guessed):
            if owner == secret:
                others = (1 << width) - 1 ^ 1 << bit
                word = word & others | arrays.words(numbers >> index & 1, width) << bit
        words[secret] = word
    return arrays.run(graph, target.order, words)


def predictions(
    graph: Graph, target: Target, known: Mapping[Value, arrays.Words], guesses: Sequence[int]
) -> NDArray[np.uint32]:
    words = predicted_words(graph, target, known, guesses)
    return arrays.weights(words[target.value] & target.mask)


def secret_words(graph: Graph, target: Target, rows: Sequence[Values]) -> dict[Value, arrays.Words]:
    """The target's secrets and the inputs, from rows that have every input."""
    return arrays.run(graph, arrays.cone(graph, target.secrets), arrays.input_arrays(graph, rows))


def right_guesses(target: Target, secrets: Mapping[Value, arrays.Words]) -> NDArray[np.intp]:
    bits = [(secrets[value][:, 0] >> bit & 1).astype(np.intp) for value, bit in target.guessed]
    return np.array(sum(each << index for index, each in enumerate(bits)))


def input_bits(graph: Graph, found: Mapping[Bit, int]) -> dict[int, dict[int, int]]:
    """Those of the bits that are an input's: by its index, and their place in its value."""
    inputs: dict[int, dict[int, int]] = {}
    for (value, bit), state in found.items():
        op = graph.ops[value]
        if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
            place = graph.signature.inputs[op.attr[0]].bit_of(op.attr[1]) + bit
            inputs.setdefault(op.attr[0], {})[place] = state
    return inputs


def name_of(graph: Graph, target: Target) -> str:
    """Such as `key[3]`, or `key[0] bits 8-15`."""
    names = []
    for value, own in groupby(target.guessed, key=lambda bit: bit[0]):
        op, bits = graph.ops[value], [bit for _, bit in own]
        name = f"%{value} of {short_name(op.span.file)}:{op.span.line}"
        if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
            port = graph.signature.inputs[op.attr[0]]
            name = port.name + "".join(f"[{i}]" for i in np.unravel_index(op.attr[1], port.shape))
        if len(bits) < op.width:
            is_run = len(bits) > 1 and bits[-1] - bits[0] == len(bits) - 1
            listed = f"{bits[0]}-{bits[-1]}" if is_run else ",".join(map(str, bits))
            name += f" bit{'s' * (len(bits) > 1)} {listed}"
        names.append(name)
    return ", ".join(names)


def _input_of(graph: Graph, op: Op) -> str | None:
    if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
        return graph.signature.inputs[op.attr[0]].name
    return None


def depends_on(graph: Graph, inputs: Collection[str]) -> list[bool]:
    depends: list[bool] = []
    for value, op in enumerate(graph.ops):
        operands = arrays.operands(graph, value)
        depends.append(_input_of(graph, op) in inputs or any(depends[arg] for arg in operands))
    return depends


def _is_secret(graph: Graph, value: Value, varies: Sequence[bool]) -> bool:
    """What only moves bits is looked through, so that guesses are of the key's own bits."""
    op = graph.ops[value]
    if varies[value] or op.known is not None or op.kind is Kind.STATE:
        return False
    amounts = () if op.kind is Kind.CONCAT else op.args[1:]
    return op.kind not in MOVES or any(graph.ops[arg].known is None for arg in amounts)


def _first_results(graph: Graph, named: str, varies: Sequence[bool]) -> list[Value]:
    """What the layer or line hands on, in those of its runs that follow from no other."""
    runs = _runs_of_line(graph, int(named)) if named.isdecimal() else _calls_of(graph, named)
    later = [False] * len(graph.ops)
    handed = {*graph.outputs, *(state.next for state in graph.states)}
    for value in range(len(graph.ops)):
        for arg in arrays.operands(graph, value):
            crosses = runs[arg] is not None and runs[arg] is not runs[value] and varies[arg]
            later[value] |= later[arg] or crosses
            if crosses:
                handed.add(arg)
    return [v for v in sorted(handed) if runs[v] is not None and varies[v] and not later[v]]


def _chain(scope: Scope | None) -> Iterator[Scope]:
    while scope:
        yield scope
        scope = scope.parent


def _calls_of(graph: Graph, layer: str) -> list[Hashable]:
    """For each operation, the call of the layer that it is in."""
    calls: dict[Scope, Scope | None] = {}
    layers = set()
    for scope in dict.fromkeys(op.scope for op in graph.ops):
        called = [s for s in _chain(scope) if s.construct in (Construct.LAYER, Construct.CIPHER)]
        layers |= {each.layer for each in called}
        calls[scope] = next((each for each in called if each.layer == layer), None)
    if layer not in layers:
        near = get_close_matches(layer, layers, n=1)
        raise UsageError(
            f"`{graph.signature.name}` has no layer `{layer}` that computes anything",
            hint=f"did you mean `{near[0]}`?" if near else f"try {', '.join(sorted(layers))}",
        )
    return [calls[op.scope] for op in graph.ops]


def _runs_of_line(graph: Graph, line: int) -> list[Hashable]:
    """For each operation, the scope whose run of the line made it."""
    place = (graph.span.file, line)

    @cache
    def caller(scope: Scope) -> Scope | None:
        started = [s for s in _chain(scope) if (s.origin.file, s.origin.line) == place]
        return started[-1].parent if started else None

    def run_of(op: Op) -> Scope | None:
        return caller(op.scope) or (op.scope if (op.span.file, op.span.line) == place else None)

    return [run_of(op) for op in graph.ops]


def _supports(
    graph: Graph, order: Sequence[Value], secrets: Sequence[Value], bits: Sequence[Bit]
) -> list[set[Bit]]:
    """For each bit of the last value, the secret bits that it depends on. A bit that known inputs
    do not change gets none, since nothing could be correlated with it."""
    rng = Random(0)
    given = {}
    for value in order:
        op = graph.ops[value]
        if value in secrets or op.kind is Kind.INPUT:
            # The first column is the base, the second has other known inputs, and each of the
            # rest has one secret bit flipped.
            flips = [0, 0, *(1 << bit if owner == value else 0 for owner, bit in bits)]
            base = [[rng.getrandbits(op.width)] for _ in range(_PROBES)]
            given[value] = arrays.words(base, op.width) ^ arrays.words([flips], op.width)
            if value not in secrets:
                given[value][:, 1] = [rng.getrandbits(op.width) for _ in range(_PROBES)]
    results = arrays.run(graph, order, given)[order[-1]]
    _, varying, *reached = map(int, np.bitwise_or.reduce(results ^ results[:, :1], axis=0))
    return [
        {bit for bit, mask in zip(bits, reached, strict=True) if (mask & varying) >> place & 1}
        for place in range(graph.ops[order[-1]].width)
    ]


def _pieces(supports: Sequence[set[Bit]]) -> Iterator[tuple[int, set[Bit], set[Bit]]]:
    """Masks over a word, each with the secret bits to guess and those that earlier pieces give.

    The bit that needs least that is new goes first, which follows a carry upwards. It joins the
    last piece that it shares a secret bit with, which brings together what a permutation has
    scattered."""
    masks: list[int] = []
    guessed: list[set[Bit]] = []
    left = {place: set(support) for place, support in enumerate(supports) if support}
    while left:
        place = min(left, key=lambda each: len(left[each]))
        if len(new := left.pop(place)) > MOST_BITS:
            break
        shared = [index for index, bits in enumerate(guessed) if bits & supports[place]]
        for index in range(max(shared, default=0), len(guessed)):
            if not new or len(guessed[index] | new) <= USUAL_BITS:
                masks[index] |= 1 << place
                guessed[index] |= new
                break
        else:
            masks.append(1 << place)
            guessed.append(new)
        for support in left.values():
            support -= new
    earlier: set[Bit] = set()
    for mask, bits in zip(masks, guessed, strict=True):
        # Probes miss a long carry, so a piece that needs any earlier bit is given them all.
        needs = any(earlier & supports[place] for place in arrays.places_of(mask))
        yield mask, bits, earlier if needs else set()
        earlier = earlier | bits
