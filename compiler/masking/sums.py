"""Addition on Boolean shares.

Carries ripple under one fresh mask, a bit for every five operations. The recurrence is Goubin's
(2001), applied to two masked addends as Karroumi, Richard and Joye (2014) do.
"""

from collections.abc import Sequence

from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, is_invented, rewrite
from dfc.compiler.masking.circuit import Circuit, Shares

DIGIT_BITS = 16
"""Wider words are added a digit at a time, so that no step moves a bit between machine words."""

_STEP = "carry step"

Term = tuple[Shares, bool]
"""An addend, and whether it is subtracted."""


def total(out: Circuit, terms: Sequence[Term]) -> Shares:
    """At least one term is added or public. Carry-save steps leave two, for a single adder."""
    width = out.width(terms[0][0].first)
    words = [out.invert(w) if minus else w for w, minus in terms if w.second is not None]
    # -x is ~x + 1, and every step has a free place for one such 1.
    owed = sum(minus for word, minus in terms if word.second is not None)
    if publics := [(word.first, minus) for word, minus in terms if word.second is None]:
        public = out.constant(0, width)
        for word, minus in publics:
            public = out.binary(Kind.SUB if minus else Kind.ADD, public, word)
        words.append(Shares(public))
    while len(words) > 2:
        a, b, c, *words = words
        differ = out.xor(a, b)
        carries = out.moved(Kind.SHL, out.xor(a, out.product(differ, out.xor(a, c))), 1)
        if owed:
            carries, owed = out.xor(carries, out.public(1, width)), owed - 1
        words += [out.xor(differ, c), carries]
    return _add(out, words[0], words[1], owed, False)[0] if words[1:] else words[0]


def less(out: Circuit, a: Shares, b: Shares) -> Shares:
    return out.invert(_add(out, a, out.invert(b), 1, True)[1])


def _add(out: Circuit, a: Shares, b: Shares, one: int, carries_out: bool) -> tuple[Shares, Shares]:
    """a + b + one, and its carry, which is right only if `carries_out`."""
    width, carry, digits = out.width(a.first), out.public(one, 1), []
    # All runs of a body must have the same operations, or one copy could not serve them.
    a, b = Shares(*out.both(a)), Shares(*out.both(b))
    with out.body(Construct.LAYER, f"masked {'comparison' if carries_out else 'sum'} u{width}"):
        masks = out.fresh(width)  # in one draw, which takes fewer words than one for each digit
        for start in range(0, width, DIGIT_BITS):
            size = min(DIGIT_BITS, width - start)
            mask = out.seal(out.bits(masks, start, size)) if size < width else masks
            x, y = out.part(a, start, size), out.part(b, start, size)
            with out.body(Construct.LAYER, f"masked digit u{size}"):
                digit, carry = _add_digits(out, x, y, carry, mask)
            digits.append(digit)
        return out.joined(Kind.CONCAT, width, digits), carry


def _add_digits(
    out: Circuit, x: Shares, y: Shares, carry: Shares, mask: Value
) -> tuple[Shares, Shares]:
    """The carries out of all places, c, are the majority of x, y and 2c ^ carry. Under the mask m,
    they are the majority of x, y and 2m ^ carry, corrected by (x ^ y) & 2(c ^ m)."""
    width = out.width(x.first)
    blind = out.blind(width)
    p, q = map(out.seal, out.both(out.xor(x, y)))
    first, second = (out.bits(share, 0, width) for share in out.both(carry))
    second = out.sum(out.shift(Kind.SHL, mask, 1), second)
    other = out.blinded(out.xor(x, Shares(first, second)))

    def gated(a: Value, b: Value) -> Value:
        return out.binary(Kind.AND, a, b)

    majority = out.seal(out.sum(mask, out.both(x)[1], gated(q, blind)))
    majority = out.seal(out.sum(majority, x.first, gated(p, blind)))
    for share in (p, q):
        majority = out.seal(out.sum(majority, gated(share, other)))
    carries = majority
    for turn in range(width - 1):
        with out.body(Construct.LOOP, f"{_STEP} u{width}", turn):
            doubled = out.shift(Kind.SHL, carries, 1)
            half = out.seal(out.sum(majority, gated(doubled, p)))
            carries = out.seal(out.sum(half, gated(doubled, q)))
    digit = out.sum(p, out.shift(Kind.SHL, carries, 1), first), out.sum(q, second)
    return Shares(*digit), Shares(out.top(carries), out.top(mask))


def fuse_carries(graph: Graph) -> Graph:
    """Make one CARRY of each loop of carry steps, for a back end that has a short loop for it."""
    ops = graph.ops

    def is_step(op: Op) -> bool:
        body = op.scope.body
        return bool(op.args) and is_invented(body) and body.file.startswith(f"<{_STEP} ")

    if not graph.masked:
        return graph
    last = {op.scope.parent: value for value, op in enumerate(ops) if is_step(op)}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if not is_step(op):
            return None
        if last[op.scope.parent] != value or op.scope.parent is None:
            return new[op.args[0]]  # which nothing will read
        half, second = ops[op.args[0]].args
        majority, first = ops[ops[half].args[0]].args
        args = (new[arg] for arg in (majority, ops[first].args[1], ops[second].args[1]))
        out.scope = op.scope.parent
        return out.add(Kind.CARRY, op.width, *args, attr=op.scope.turn + 1)

    return rewrite(graph, rule)
