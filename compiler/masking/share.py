"""The masking pass: every word that depends on an input becomes two shares.

The work of a block is done on `once` inputs that the block has just refreshed, so all of it moves
from the session into the block. The session keeps only what a `state` starts from.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Scope, State, Value
from dfc.compiler.ir.rewrite import invented, source_span
from dfc.compiler.masking import sums
from dfc.compiler.masking.circuit import PROLOGUE, Circuit, Shares
from dfc.compiler.masking.inputs import Inputs
from dfc.compiler.masking.ports import Masking
from dfc.compiler.masking.survey import Survey
from dfc.compiler.masking.tables import MOST_INDEX_BITS, Tables
from dfc.compiler.passes.bitslice import bitslice
from dfc.compiler.passes.legalise import legalise_arithmetic
from dfc.compiler.passes.state_bits import pack_state_bits

MOST_OPERATIONS = 2_000_000

_ARRIVAL = PROLOGUE - 1  # the place where inputs are masked and shares refreshed


def mask(graph: Graph) -> tuple[Graph, Masking]:
    """The masked graph and its inputs. Raises `CompileError` at what has no gadget."""
    _refuse_unmaskable(graph)
    graph = legalise_arithmetic(bitslice(pack_state_bits(graph, sums.DIGIT_BITS)), sums.DIGIT_BITS)
    source, inputs = Survey(graph), Inputs(graph.signature)
    words = [
        *dict.fromkeys(graph.ops[v].args[0] if v in source.pieces else v for v in graph.outputs)
    ]
    block = _Masker(source, inputs, in_session=False)
    kept = block.run([*words, *(state.next for state in graph.states)])
    outputs = block.unmasked(words)
    session = _Masker(source, inputs, in_session=True)
    starts = [value if held is None else graph.states[held].initial for value, held in kept]
    session.run(starts)

    states = []
    for (value, held), start in zip(kept, starts, strict=True):
        name = source.port(value).name if held is None else graph.states[held].name
        following = block.both(value if held is None else graph.states[held].next)
        for share, ends in enumerate(zip(session.both(start), following, strict=True)):
            states.append(State(f"{name}_share{share}", *ends))

    ops: list[Op] = []
    early, late = (_append(ops, masker.out) for masker in (session, block))
    states = [State(state.name, early[state.initial], late[state.next]) for state in states]
    results = tuple(late[value] for value in outputs)
    return inputs.finish(Graph(graph.signature, tuple(ops), results, tuple(states), (), graph.span))


def _refuse_unmaskable(graph: Graph) -> None:
    for op, live in zip(graph.ops, live_values(graph), strict=True):
        secrets = [graph.ops[arg].known is None for arg in op.args]
        if not live or op.known is not None:
            continue
        if op.kind is Kind.MONTMUL or (op.kind is Kind.MUL and all(secrets)):
            what = "`montmul`" if op.kind is Kind.MONTMUL else "a product of two data words"
            hint = "it masks products by a constant, and `gfmul`"
        elif op.kind in (Kind.LOOKUP, Kind.PICK) and secrets[0]:
            if (bits := graph.ops[op.args[0]].width) <= MOST_INDEX_BITS:
                continue
            what = f"a lookup at an index of {bits} bits"
            hint = f"it masks indexes of up to {MOST_INDEX_BITS} bits"
        else:
            continue
        raise CompileError(
            f"--mask cannot mask {what}", span=op.span, hint=f"{hint}; or leave out --mask"
        )


def _append(ops: list[Op], out: Circuit) -> list[Value]:
    """Add a circuit's operations in the order of their places. Gives where each went."""
    out.move_to(0, out.root, out.span)
    order = sorted(range(len(out.ops)), key=lambda v: (out.fixed(v) is None, out.places[v]))
    new = [0] * len(order)
    for value in order:
        op, new[value] = out.ops[value], len(ops)
        ops.append(op._replace(args=tuple(new[arg] for arg in op.args)))
    return new


class _Masker:
    """Masks the session or the block."""

    def __init__(self, source: Survey, inputs: Inputs, in_session: bool) -> None:
        self.out = Circuit(source.root, source.graph.span, inputs.random(in_session))
        self._source = source
        self._ops = source.graph.ops
        self._inputs = inputs
        self._in_session = in_session
        self._tables = Tables(self.out)
        self._words: dict[Value, Shares] = {}
        self._terms: dict[Value, list[sums.Term]] = {}
        self._scopes: dict[Scope, Scope] = {source.root: source.root}
        self._kept: list[tuple[Value, int | None]] = []

    def run(self, roots: Iterable[Value]) -> list[tuple[Value, int | None]]:
        """Mask what the roots need. Gives the words that are kept from block to block, in the
        order of their states: each with the number of its `state`, or None for a `once` input."""
        graph, sites = self._source.graph, self._source.sites
        live = live_values(replace(graph, outputs=tuple(roots), states=()))
        # A site's unused runs are masked too, since the runs of a site are told apart by counting.
        needed = {site for site, alive in zip(sites, live, strict=True) if alive}
        joins = self._source.joins
        joined = {arg for value in joins for arg in self._ops[value].args}
        given = [v for v, op in enumerate(self._ops) if v in joins or not (op.args or v in joined)]
        self._receive([value for value in given if live[value]])
        for value, op in enumerate(self._ops):
            if not op.args or value in joins:
                continue
            if sites[value] in needed and (live[value] or self._is_maskable(op)):
                self.out.move_to(value, self._scope(op.scope), op.span)
                if (word := self._mask(value, op)) is not None:
                    self._words[value] = word
                if len(self.out.ops) > MOST_OPERATIONS:
                    raise CompileError(
                        f"with --mask, the program passes {MOST_OPERATIONS:,} operations",
                        span=source_span(op),
                        hint="make its loops shorter or its words narrower, or leave out --mask",
                    )
        return self._kept

    def _is_maskable(self, op: Op) -> bool:
        return op.kind is not Kind.MUL or any(self._ops[a].known is not None for a in op.args)

    def both(self, value: Value) -> tuple[Value, Value]:
        return self.out.both(self._word(value))

    def _word(self, value: Value) -> Shares:
        op = self._ops[value]
        return self._words.get(value) or self.out.public(op.known or 0, op.width)

    def _scope(self, scope: Scope) -> Scope:
        """The session has scopes of its own, since it may repeat work of the block."""
        if not self._in_session or scope.parent is None:
            return scope
        if scope not in self._scopes:
            self._scopes[scope] = replace(scope, parent=self._scope(scope.parent))
        return self._scopes[scope]

    def _enter(self, place: float, layer: str, width: int, turn: int) -> None:
        root, span = self._source.root, self._source.graph.span
        body = invented(f"{layer} u{width}")
        self.out.move_to(place, Scope(root, Construct.LOOP, body, span, turn, layer), body)

    def _receive(self, values: Sequence[Value]) -> None:
        out, graph = self.out, self._source.graph
        start = Scope(out.root, Construct.LAYER, invented("refresh"), graph.span, 0, "refresh")
        plain: list[Value] = []
        for value in values:
            op = self._ops[value]
            attr: Any = op.attr
            out.move_to(_ARRIVAL, start, graph.span)
            if op.kind is Kind.CONST:
                continue
            if op.kind is not Kind.STATE and not self._source.port(value).once:
                plain.append(value)
            elif self._in_session:
                self._words[value] = Shares(self._input(op, 0), self._input(op, 1))
            else:
                old = [out.source(Kind.STATE, op.width, 2 * len(self._kept) + i) for i in (0, 1)]
                self._kept.append((value, attr if op.kind is Kind.STATE else None))
                mask = out.fresh(op.width)
                self._words[value] = Shares(*(out.seal(out.sum(share, mask)) for share in old))
        for turn, value in enumerate(plain):
            op = self._ops[value]
            self._enter(_ARRIVAL, "masking", op.width, turn)
            word, mask = self._input(op, 0), out.fresh(op.width)
            self._words[value] = Shares(out.seal(out.sum(word, mask)), mask)

    def _input(self, op: Op, share: int) -> Value:
        if op.args:
            parts = (self._input(self._ops[arg], share) for arg in op.args)
            return self.out.add(Kind.CONCAT, op.width, *parts)
        attr: Any = op.attr
        port = self._inputs.numbers[attr[0]] + share
        return self.out.source(Kind.INPUT, op.width, (port, attr[1]))

    def unmasked(self, words: Sequence[Value]) -> list[Value]:
        """The result, from the words that it is made of."""
        out, ops, pieces = self.out, self._ops, defaultdict(list)
        for value in sorted(self._source.pieces):
            pieces[ops[value].args[0]].append(value)
        plain = {}
        for turn, word in enumerate(words):
            self._enter(len(ops), "unmasking", ops[word].width, turn)
            first, second = self._word(word)
            plain[word] = first if second is None else out.sum(out.seal(first), out.seal(second))
            for piece in pieces[word]:
                offset = ops[ops[piece].args[1]].known or 0
                plain[piece] = out.bits(plain[word], offset, ops[piece].width)
        return [plain[value] for value in self._source.graph.outputs]

    def _operand(self, value: Value, slot: int) -> Shares:
        arg = self._ops[value].args[slot]
        word, known = self._word(arg), self._ops[arg].known
        if (self._source.sites[value], slot) in self._source.secret:
            return Shares(*self.out.both(word))
        return word if word.second is None else self.out.public(known or 0, self._ops[arg].width)

    def _mask(self, value: Value, op: Op) -> Shares | None:
        """None for a part of a longer sum."""
        out, kind, width = self.out, op.kind, op.width
        attr: Any = op.attr
        args = [self._operand(value, slot) for slot in range(len(op.args))]
        ones = [self._source.ones[arg] for arg in op.args]
        waiting = any(arg in self._terms for arg in op.args)
        if all(arg.second is None for arg in args) and not waiting:
            return Shares(out.add(kind, width, *(arg.first for arg in args), attr=attr))
        a, b = args[0], args[-1]
        match kind:
            case Kind.XOR:
                return out.xor(a, b)
            case Kind.OR | Kind.ADD if not ones[0] & ones[1] and self._is_data(op) and not waiting:
                return out.xor(a, b)
            case Kind.NOT:
                return out.invert(a)
            case Kind.OR:
                return out.either(a, b)
            case Kind.AND | Kind.GFMUL:
                return out.product(a, b, attr)
            case Kind.ADD | Kind.SUB | Kind.MUL:
                terms = self._addends(op, args)
                if value not in self._source.partial:
                    return sums.total(out, terms)
                self._terms[value] = terms
                return None
            case Kind.SHL | Kind.SHR | Kind.ROL | Kind.ROR | Kind.SLICE:
                if b.second is None:
                    return out.linear(kind, width, a, b.first)
                return out.shifted(kind, a, b, ones[1].bit_length())
            case Kind.EQ:
                return out.is_zero(out.xor(a, b))
            case Kind.LT:
                return sums.less(out, a, b)
            case Kind.SELECT:
                return out.choose(*args)
            case Kind.CONCAT:
                return out.joined(kind, width, args)
            case Kind.LOOKUP:
                return self._tables.look_up(a, attr, width)
            case Kind.PICK:
                return self._pick(value, op, a, args[1:])
        raise AssertionError(f"{kind} should have been expanded")

    def _is_data(self, op: Op) -> bool:
        """Whether operands that never overlap do so by design, and not by one turn's constant."""
        return all(self._ops[arg].known is None for arg in op.args)

    def _addends(self, op: Op, args: Sequence[Shares]) -> list[sums.Term]:
        out = self.out
        if op.kind is Kind.MUL:
            slot = int(self._ops[op.args[1]].known is not None)
            factor, word = self._ops[op.args[slot]].known or 0, args[1 - slot]
            bits = [bit for bit in range(op.width) if factor >> bit & 1]
            terms = [(out.moved(Kind.SHL, word, bit), False) for bit in bits]
            return terms or [(out.public(0, op.width), False)]
        first, second = (
            self._terms.pop(arg, [(word, False)]) for arg, word in zip(op.args, args, strict=True)
        )
        return first + [(word, minus != (op.kind is Kind.SUB)) for word, minus in second]

    def _pick(self, value: Value, op: Op, index: Shares, words: Sequence[Shares]) -> Shares:
        if index.second is None:
            return self.out.joined(Kind.PICK, op.width, words, index.first)
        # The array is copied outside as many loops as it can be.
        place, scope = value, op.scope
        while scope.parent and self._source.starts[scope] > max(op.args[1:]):
            place, scope = self._source.starts[scope], scope.parent
        return self._tables.pick(index, words, place - 0.001 * (place < value), self._scope(scope))
