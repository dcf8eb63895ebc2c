"""Unrolls loops, inlines calls, and puts the words of arrays in place of the arrays.

Whatever then follows from constants, fixed inputs and the number of the turn is folded. A loop that
is kept carries words alone: its index becomes a counter, and an access at a place that changes
becomes a selection.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import Any

from dfc.compiler.analysis.liveness import loop_cone
from dfc.compiler.errors import PreconditionError, Span
from dfc.compiler.interpreter.arrays import PersistentArray
from dfc.compiler.interpreter.evaluator import run_loop
from dfc.compiler.ir.builder import DATA, FOLDED, KNOWN, Builder, Word, bit_count
from dfc.compiler.ir.graph import (
    FIXED,
    Construct,
    Graph,
    Kind,
    Op,
    Region,
    Requirement,
    Scope,
    State,
    number_in,
)
from dfc.compiler.ir.limits import MAX_OPS, room_to_work, too_many_ops
from dfc.compiler.passes.long_loops import long_loops
from dfc.compiler.passes.prune import prune_loops

_Item = Any
"""A `Word`, a `PersistentArray` of words, or the list of a CALL's or LOOP's results."""

_PLAIN = {Kind.XOR, Kind.AND, Kind.OR, Kind.ADD, Kind.SUB, Kind.MUL, Kind.EQ, Kind.LT}
_SHIFTS = {Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR}


@room_to_work()
def unroll(graph: Graph, budget: int | None = None) -> Graph:
    """A flat graph; or, given a budget of operations for a loop, one whose only structure is its
    long loops. Raises `CompileError` if that is too large, and `PreconditionError` if fixed inputs
    break a `require`."""
    if graph.masked:  # it was unrolled before it was masked
        return graph
    root = Scope(None, Construct.CIPHER, graph.span, graph.span, 0, graph.signature.name)
    unroller = _Unroller(root, long_loops(graph, budget))
    words, out = unroller.run(graph, (), root), unroller.out
    states = tuple(
        State(s.name, out.ref(words[s.initial], graph.span), out.ref(words[s.next], graph.span))
        for s in graph.states
    )
    outputs = tuple(out.ref(words[value], graph.span) for value in graph.outputs)
    flat = Graph(
        graph.signature, tuple(out.ops), outputs, states, tuple(_open(graph, words)), graph.span
    )
    return prune_loops(out.with_regions(flat))


def _open(graph: Graph, words: Sequence[Word]) -> Iterator[Requirement]:
    """The requirements that fixed inputs do not decide."""
    for requirement in graph.requirements:
        bit = words[requirement.holds]
        if bit.known is None:
            yield replace(requirement, holds=bit.ref)
        elif not bit.known:
            message = f"the inputs break a requirement: {requirement.message}"
            raise PreconditionError(message, span=requirement.span)


def _words(item: _Item) -> list[Word]:
    return [item] if isinstance(item, Word) else list(item.words.values())


def _like(model: _Item, words: Iterator[Word]) -> _Item:
    if isinstance(model, Word):
        return next(words)
    return PersistentArray((at, next(words)) for at in model.words)


class _Unroller:
    def __init__(self, root: Scope, kept: Set[Region]) -> None:
        self.out = Builder(root)
        self._kept = kept

    def run(
        self, graph: Graph, arguments: Sequence[_Item], root: Scope, turn: Word | int = 0
    ) -> list[_Item]:
        """What each operation has become. `root` takes the place of the graph's outermost scope."""
        out = self.out
        items: list[_Item] = []
        scopes: dict[Scope, Scope] = {}

        def renamed(scope: Scope) -> Scope:
            if scope.parent and scope not in scopes:
                place = scope.construct, scope.body, scope.origin, scope.turn, scope.layer
                scopes[scope] = Scope(renamed(scope.parent), *place)
            return scopes.get(scope, root)

        last, scope = None, root
        for op in graph.ops:
            if op.scope is not last:
                last, scope = op.scope, renamed(op.scope)
            out.scope = scope
            if op.kind in _PLAIN:  # most are, so they go first
                a, b = op.args
                items.append(out.pair(op.kind, op.width, items[a], items[b], op.span))
            elif op.kind is Kind.LOOKUP and graph.ops[op.args[0]].kind is Kind.CONCAT:
                parts = [items[part] for part in graph.ops[op.args[0]].args]
                items.append(self._look_up(op, items[op.args[0]], parts))
            elif op.args or op.kind is Kind.LOOP:
                items.append(self._compute(graph, op, [items[arg] for arg in op.args]))
            elif op.kind is Kind.CONST:
                items.append(Word(op.width, op.known, FOLDED, DATA if op.attr == FIXED else KNOWN))
            elif op.kind is Kind.PARAM:
                items.append(arguments[number_in(op)])
            elif op.kind is Kind.INDEX:
                items.append(Word(op.width, turn) if isinstance(turn, int) else turn)
            else:
                if op.kind is Kind.STATE:  # its first value comes before it
                    out.ref(items[graph.states[number_in(op)].initial], op.span)
                items.append(out.source(op.kind, op.width, op.attr, op.span))
        out.scope = root
        if len(out.ops) > MAX_OPS:
            raise too_many_ops(root.origin)
        return items

    def _compute(self, graph: Graph, op: Op, args: list[_Item]) -> _Item:
        out, kind, width, span = self.out, op.kind, op.width, op.span
        match kind:
            case Kind.ARRAY_LOAD:
                if args[1].ref == FOLDED:
                    return _chosen(args[0].words[args[1].known], args[1])
                return self._choose(args[1], _words(args[0]), span)
            case Kind.RESULT:
                return args[0][op.attr]
            case Kind.ARRAY:
                return PersistentArray(enumerate(args))
            case Kind.ARRAY_STORE:
                return self._store(args[0], args[1], args[2], span)
            case Kind.COPY:
                return self._soft(args[0], span)
            case Kind.CALL:
                body = graph.region_of(op).body
                scope = Scope(out.scope, Construct.LAYER, body.span, span, 0, body.signature.name)
                items = self.run(body, args, scope)
                return [items[value] for value in body.outputs]
            case Kind.LOOP:
                region = graph.region_of(op)
                count = len(region.body.outputs)
                args[:count] = [self._soft(arg, span) for arg in args[:count]]
                return (self._keep if region in self._kept else self._loop)(region, args, span)
            case Kind.PICK:
                return self._choose(args[0], args[1:], span)
            case Kind.SELECT if _decides(args[0]):
                return _chosen(args[2 - args[0].known], args[0])
            case Kind.SLICE if args[1].known is None:
                return out.slice(
                    out.pair(Kind.SHR, args[0].type, args[0], args[1], span), 0, width, span
                )
            case Kind.SLICE:
                return out.slice(args[0], args[1].known, width, span)
        if kind not in _SHIFTS:
            return out.emit(kind, width, args, span, op.attr)
        if args[1].ref == FOLDED:
            rotates = kind in (Kind.ROL, Kind.ROR)
            amount = args[1].known % width if rotates else min(args[1].known, width)
            args[1] = bit_count(amount, args[0], args[1].data)
        return out.pair(kind, width, args[0], args[1], span)

    def _look_up(self, op: Op, index: Word, parts: Sequence[Word]) -> Word:
        """At an index that is joined of `parts`. Those that are fixed choose a smaller table."""
        out, table = self.out, op.attr
        is_fixed = [part.ref == FOLDED and bool(part.data) for part in parts]
        if isinstance(table, tuple) and any(is_fixed) and index.ref != FOLDED:
            places, offset = [0], 0
            for part, fixed in zip(parts, is_fixed, strict=True):
                numbers = [part.known or 0] if fixed else range(1 << part.type)
                places = [number << offset | low for number in numbers for low in places]
                offset += part.type
            table = out.table(tuple(table[place] for place in places))
            index, *rest = left = [p for p, fixed in zip(parts, is_fixed, strict=True) if not fixed]
            if rest:
                index = out.emit(Kind.CONCAT, sum(part.type for part in left), left, op.span)
        return out.emit(Kind.LOOKUP, op.width, (index,), op.span, table)

    def _soft(self, item: _Item, span: Span) -> _Item:
        """The same with no folded word, so that what a loop does with it is alike in all turns."""
        if not isinstance(item, Word):
            return PersistentArray(enumerate([self._soft(word, span) for word in _words(item)]))
        if item.ref != FOLDED:
            return item
        return Word(item.type, item.known, self.out.ref(item, span), item.data)

    def _choose(self, index: Word, words: Sequence[Word], span: Span) -> Word:
        if index.known is not None:
            word = words[index.known]
            is_table = word.known is not None and len(words) >> index.type
            if index.ref == FOLDED or not (index.data or is_table):
                return _chosen(word, index)
        words = [*words, *[words[0]] * ((1 << index.type) - len(words))][: 1 << index.type]
        table = tuple(word.known for word in words if word.known is not None)
        if len(table) == len(words):
            word = self.out.emit(Kind.LOOKUP, words[0].type, (index,), span, self.out.table(table))
            word.data |= words[index.known or 0].data
            return word
        if index.known is not None and not index.data:
            return words[index.known]
        return self.out.emit(Kind.PICK, words[0].type, (index, *words), span)

    def _store(self, array: _Item, index: Word, word: Word, span: Span) -> _Item:
        out, word = self.out, self._soft(word, span)
        if index.known is not None:
            return array.stored(index.known, word)
        words = _words(array)
        for at in range(min(len(words), 1 << index.type)):
            is_here = out.pair(Kind.EQ, 1, index, Word(index.type, at), span)
            words[at] = out.emit(Kind.SELECT, word.type, (is_here, word, words[at]), span)
        return PersistentArray(enumerate(words))

    def _turn(self, span: Span, turn: int) -> Scope:
        outer = self.out.scope
        assert outer
        return Scope(outer, Construct.LOOP, span, span, turn, outer.layer)

    def _loop(self, region: Region, args: list[_Item], span: Span) -> list[_Item]:
        body, outer = region.body, self.out.scope
        # These are soft already, and an array may be long.
        soft = [body.ops[v].kind in (Kind.ARRAY_STORE, Kind.PARAM) for v in body.outputs]
        for turn in range(region.turns):
            items = self.run(body, args, self._turn(span, turn), turn)
            for number, value in enumerate(body.outputs):
                item = items[value]
                is_soft = soft[number] and not isinstance(item, Word)
                args[number] = item if is_soft else self._soft(item, span)
            self.out.scope = outer
        return args[: len(body.outputs)]

    def _keep(self, region: Region, args: list[_Item], span: Span) -> list[_Item]:
        out, body = self.out, region.body
        models = args[: len(body.outputs)]
        firsts = [word for model in models for word in _words(model)]
        counters = [op.width for op in body.ops if op.kind is Kind.INDEX][:1]
        firsts += [self._soft(Word(width, 0), span) for width in counters]

        outer, start = out.scope, len(out.ops)
        out.scope = root = self._turn(span, 0)
        params = [out.source(Kind.PARAM, word.type, n, span) for n, word in enumerate(firsts)]
        each = iter(params)
        args[: len(models)] = [_like(model, each) for model in models]
        items = self.run(body, args, root, next(each, 0))
        nexts = [word for value in body.outputs for word in _words(items[value])]
        nexts += [out.pair(Kind.ADD, w, params[-1], Word(w, 1), span) for w in counters]
        ends = [out.ref(word, span) for word in nexts]
        out.scope = outer
        # Work taken out of a layer or an inner loop would leave their runs unlike one another.
        kept, shared = out.enclose(start, root, ends, lambda op: op.scope is root)

        loop, refs = Region(kept, region.turns), [*(word.ref for word in firsts), *shared]
        results = [
            Word(w.type, None, ref, DATA)
            for w, ref in zip(firsts, out.nest(Kind.LOOP, loop, refs, span), strict=True)
        ]
        knowns = [out.ops[ref].known for ref in refs]
        wanted = list(_known_results(kept, knowns, len(firsts) - len(counters)))
        for number, known in zip(wanted, run_loop(loop, knowns, wanted), strict=True):
            if known is not None:
                results[number] = Word(results[number].type, known, FOLDED, DATA)
        each = iter(results)
        return [_like(model, each) for model in models]


def _decides(bit: Word) -> bool:
    """Fixed data that a loop carries does not, or the turns would differ by it."""
    return bit.known is not None and (bit.ref == FOLDED or not bit.data)


def _chosen(word: Word, chooser: Word) -> Word:
    return Word(word.type, word.known, word.ref, DATA) if chooser.data > word.data else word


def _known_results(body: Graph, arguments: Sequence[int | None], count: int) -> Iterator[int]:
    """Those of a loop's first results that depend on known arguments alone."""
    for number in range(count):
        if arguments[number] is not None:
            used = (body.ops[value] for value in loop_cone(body, [number])[1])
            if all(arguments[number_in(op)] is not None for op in used if op.kind is Kind.PARAM):
                yield number
