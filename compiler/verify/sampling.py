"""Inputs to verify a program with: edge values, and seeded random ones that meet its `require`s.

Drawing again until the requirements hold fails as soon as they bound a dozen words. So they are
split into conditions, and a broken condition is mended by redrawing only the words that it reads.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

from dfc.compiler.analysis.liveness import cone, needed_across_blocks
from dfc.compiler.errors import PreconditionError
from dfc.compiler.interpreter.sessions import Interpreter
from dfc.compiler.ir.graph import Graph, Kind, Op, Port, Requirement, Signature, Value
from dfc.compiler.ir.values import Session, number_of, words_of

# How many operations may be evaluated to mend one block, and the fewest tries whatever they cost.
MENDING_WORK = 100_000
MENDING_TRIES = 20


WordDrawer = Callable[[Random, int], int]
"""Draws a word of the given width."""


def random_session(
    signature: Signature, blocks: int, rng: Random, word: WordDrawer = Random.getrandbits
) -> Session:
    def values(once: bool) -> dict[str, int]:
        return {
            port.name: number_of(port, [word(rng, port.width) for _ in range(port.count)])
            for port in signature.inputs
            if port.once == once
        }

    return Session(values(once=True), tuple(values(once=False) for _ in range(blocks)))


def small_word(rng: Random) -> WordDrawer:
    """Words that all leave the same share of their top bits clear, to fall below some modulus."""
    share = rng.random()
    return lambda rng, width: rng.getrandbits(round(share * width))


def edge_word(rng: Random, width: int) -> int:
    """A word with the long runs of equal bits that carry chains and masks fail on."""
    ones, bit = (1 << width) - 1, 1 << rng.randrange(width)
    top = 1 << (width - 1)
    return rng.choice([0, 1, ones, top, top - 1, bit, bit - 1, ones ^ bit, rng.randrange(bit)])


def extreme_sessions(signature: Signature, blocks: int) -> Iterator[Session]:
    """All zeros and all ones: each as the `once` inputs, with each as a block."""

    def values(once: bool, ones: int) -> dict[str, int]:
        return {
            port.name: number_of(port, [ones * ((1 << port.width) - 1)] * port.count)
            for port in signature.inputs
            if port.once == once
        }

    for first in (0, 1):
        yield Session(
            values(True, first), tuple(values(False, first ^ i % 2) for i in range(blocks))
        )


@dataclass(frozen=True, slots=True)
class _Condition:
    """One conjunct of a requirement, with an interpreter of its own."""

    interpreter: Interpreter
    wanted: int
    size: int
    words: tuple[tuple[Port, int], ...]
    constants: tuple[int, ...]
    requirement: Requirement
    reads_state: bool
    reads_block: bool  # whether the inputs of its own block have a say

    def holds(self, values: Mapping[str, int], earlier: Sequence[Mapping[str, int]]) -> bool:
        blocks = (*earlier, values) if self.reads_state else (values,)
        try:
            return self.interpreter.run(Session(values, blocks))[-1] == self.wanted
        except PreconditionError:  # a modular built-in in it was given operands out of range
            return False


def _conjuncts(graph: Graph, holds: Value) -> Iterator[tuple[Value, int]]:
    """Values, each with the number that it must have for `holds` to be 1."""
    pending = [(holds, 1)]
    while pending:
        value, wanted = pending.pop()
        op = graph.ops[value]
        ones = (1 << op.width) - 1
        known = [number for arg in op.args if (number := graph.ops[arg].known) is not None]
        unknown = [arg for arg in op.args if graph.ops[arg].known is None]
        if (op.kind, wanted) in ((Kind.AND, ones), (Kind.OR, 0)):
            pending += [(arg, wanted) for arg in op.args]
        elif op.kind is Kind.NOT:
            pending.append((op.args[0], wanted ^ ones))
        elif op.kind is Kind.EQ and wanted and len(known) == 1:
            pending.append((unknown[0], known[0]))
        elif op.kind is Kind.CONCAT:
            for part in op.args:
                wanted, low = divmod(wanted, 1 << graph.ops[part].width)
                pending.append((part, low))
        else:
            yield value, wanted


def _condition(graph: Graph, holds: Value, wanted: int, requirement: Requirement) -> _Condition:
    renamed = {value: index for index, value in enumerate(sorted(cone(graph, [holds])))}
    ops = [graph.ops[value] for value in renamed]
    signature = replace(graph.signature, result=Port("result", graph.ops[holds].width, ()))
    reads_block = any(not port.once for port, _ in _words_in(signature, ops))
    if reads_state := any(op.kind is Kind.STATE for op in ops):
        alone = replace(graph, signature=signature, outputs=(holds,), requirements=())
        ops = [graph.ops[value] for value in needed_across_blocks(graph, [holds])]
    else:
        ops = [op._replace(args=tuple(renamed[arg] for arg in op.args)) for op in ops]
        alone = Graph(
            signature, tuple(ops), (renamed[holds],), (), (), graph.span, regions=graph.regions
        )
    return _Condition(
        Interpreter(alone),
        wanted,
        sum(graph.region_of(op).steps if op.kind is Kind.LOOP else 1 for op in ops),
        _words_in(signature, ops),
        (wanted, *(op.known for op in ops if op.known is not None)),
        requirement,
        reads_state,
        reads_block,
    )


def _words_in(signature: Signature, ops: Sequence[Op]) -> tuple[tuple[Port, int], ...]:
    places = (op.attr for op in ops if op.kind is Kind.INPUT and isinstance(op.attr, tuple))
    return tuple((signature.inputs[port], word) for port, word in places)


class Mender:
    """Changes sessions as little as it takes to meet a graph's requirements."""

    def __init__(self, graph: Graph, rng: Random) -> None:
        self.rng = rng
        self.conditions = [
            _condition(graph, holds, wanted, requirement)
            for requirement in graph.requirements
            for holds, wanted in _conjuncts(graph, requirement.holds)
        ]
        self.unmet: Requirement | None = None  # the last one that could not be met

    def mend(self, session: Session, fixed: Mapping[str, int]) -> Session | None:
        """The session with the `fixed` values in it and its requirements met, if a way is found.
        It ends early where its state admits no further block."""
        once = {**session.once, **fixed}
        frozen = set(fixed)
        blocks: list[dict[str, int]] = []
        now = [(each, 0) for each in self.conditions]
        # A condition on the state alone can be met only by the block before.
        ahead = [(each, 1) for each in self.conditions if each.reads_state and not each.reads_block]
        for number, block in enumerate(session.blocks, 1):
            values = {**once, **block}
            if ahead and number < len(session.blocks):
                self._unmet(values, blocks, frozen, now + ahead)
            if unmet := self._unmet(values, blocks, frozen, now):
                if blocks and unmet.reads_state:
                    break
                self.unmet = unmet.requirement
                return None
            once = {name: values[name] for name in once}
            blocks.append({name: values[name] for name in block})
            frozen = set(once)
        return Session(once, tuple(blocks))

    def _unmet(
        self,
        values: dict[str, int],
        earlier: Sequence[Mapping[str, int]],
        frozen: set[str],
        goals: Sequence[tuple[_Condition, int]],
    ) -> _Condition | None:
        """Mend a block's `values`, and give the condition that defeats that, if one does. Each is
        to hold so many blocks later."""

        def holds(condition: _Condition, later: int) -> bool:
            return condition.holds(values, [*earlier, *[values] * later])

        work, tries = 0, -MENDING_TRIES * len(goals)
        while broken := [goal for goal in goals if not holds(*goal)]:
            for condition, later in broken:
                free = [(port, word) for port, word in condition.words if port.name not in frozen]
                while not holds(condition, later):
                    work += 20 + condition.size
                    tries += 1
                    if not free or (work > MENDING_WORK and tries > 0):
                        return condition
                    self._redraw(values, *self.rng.choice(free), condition)
        return None

    def _redraw(
        self, values: dict[str, int], port: Port, index: int, condition: _Condition
    ) -> None:
        rng, words = self.rng, words_of(port, values[port.name])
        other, at = rng.choice(condition.words)
        # What the word is compared with is most likely a constant or a word in the same condition.
        near = rng.choice([*condition.constants, words_of(other, values[other.name])[at]])
        uniform = rng.getrandbits(port.width)
        candidates = [uniform, uniform % max(near, 1), uniform % max(near, 1), near]
        candidates += [near - 1, near + 1, words[index] | near, words[index] & ~near]
        candidates += [words[index] & near, edge_word(rng, port.width)]
        words[index] = rng.choice(candidates) % (1 << port.width)
        values[port.name] = number_of(port, words)
