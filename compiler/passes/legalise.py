"""Spells wide and modular arithmetic as loops over simpler operations.

Each loop gets scopes, like one in the source, so a back end can keep a single copy of its body
and share that between all its uses.
"""

from collections.abc import Callable, Sequence

from dfc.compiler.analysis.ranges import significant_bits
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, in_every_region, rewrite
from dfc.compiler.ir.semantics import evaluate

_TABLE_BITS = 8  # an inverse of at most this many bits is looked up
_DIRECT_DIGITS = 4  # a product of more digits than this is a loop
_EXPANDED = {Kind.ADDMOD, Kind.SUBMOD, Kind.MONTMUL, Kind.GFINV, Kind.GFMUL, Kind.MUL}
_MOVES = {Kind.ROL, Kind.ROR, Kind.SHL, Kind.SHR}


@in_every_region
def legalise_arithmetic(
    graph: Graph, digit: int, kept: Callable[[Op], bool] = lambda op: False
) -> Graph:
    """Remove ADDMOD, SUBMOD, MONTMUL and GFINV, and what is too wide for a `digit`-bit machine.

    What remains of GFMUL has at most `digit` bits. A rotation's amount is below its width,
    unless that is a power of two. None of this holds of the `kept` operations, which the machine
    can do as they are.
    """

    def expandable(op: Op) -> bool:
        if kept(op):
            return False
        if op.kind in _MOVES:
            return graph.ops[op.args[1]].known is None
        return op.kind in _EXPANDED

    if not any(map(expandable, graph.ops)):
        return graph
    inverses: dict[object, tuple[int, ...]] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if not expandable(op):
            return None
        args = [new[arg] for arg in op.args]
        if op.kind is Kind.GFINV and op.width <= _TABLE_BITS:
            if op.attr not in inverses:
                inverses[op.attr] = tuple(
                    evaluate(op.kind, op.width, [x], [op.width], op.attr)
                    for x in range(1 << op.width)
                )
            return out.add(Kind.LOOKUP, op.width, *args, attr=inverses[op.attr])
        by_constant = any(out.fixed(arg) is not None for arg in args)
        if op.kind in (Kind.MUL, Kind.GFMUL) and op.width <= digit and by_constant:
            return None
        out.enter(op.scope, Construct.LAYER, f"{op.kind.name.lower()} u{op.width}")
        return _expansion(out, op, args, digit)

    return rewrite(graph, rule)


def _expansion(out: Rewriter, op: Op, args: Sequence[Value], digit: int) -> Value:
    poly = op.attr if isinstance(op.attr, int) else 0
    match op.kind:
        case Kind.ADDMOD:
            a, b, modulus = (out.bits(arg, 0, op.width + 2) for arg in args)
            return _reduce_once(out, out.binary(Kind.ADD, a, b), modulus, op.width)
        case Kind.SUBMOD:
            a, b = (out.bits(arg, 0, op.width + 1) for arg in args[:2])
            difference = out.binary(Kind.SUB, a, b)
            correction = out.gate(out.top(difference), args[2])
            return out.binary(Kind.ADD, out.bits(difference, 0, op.width), correction)
        case Kind.MONTMUL:
            return _montgomery(out, args[0], args[1], args[2], digit)
        case Kind.GFINV:
            return _field_inverse(out, args[0], poly)
        case Kind.GFMUL if op.width > digit:
            return _field_product(out, args[0], args[1], poly)
        case Kind.MUL if (
            min(significant_bits(out.ops, arg) for arg in args) > _DIRECT_DIGITS * digit
        ):
            return _long_product(out, args[0], args[1], digit)
        case Kind.ROL | Kind.ROR if op.width.bit_count() > 1:
            return out.binary(op.kind, args[0], _remainder(out, args[1], op.width))
    return out.add(op.kind, op.width, *args, attr=op.attr)


def _reduce_once(out: Rewriter, total: Value, modulus: Value, width: int) -> Value:
    """`total` modulo `modulus`, for a total below twice it. Both have a spare top bit."""
    less = out.binary(Kind.SUB, total, modulus)
    return out.select(out.top(less), out.bits(total, 0, width), out.bits(less, 0, width))


def _remainder(out: Rewriter, word: Value, modulus: int) -> Value:
    """Long division, a bit at a time."""
    size = modulus.bit_length()
    rest = out.width(word) - (size - 1)
    if rest <= 0:
        return word
    home = out.scope
    remainder = out.bits(word, rest, size)
    digits = out.bits(word, 0, rest)
    for turn in range(rest):
        out.enter(home, Construct.LOOP, f"u{rest} modulo {modulus}", turn)
        doubled = out.add(Kind.CONCAT, size + 2, out.top(digits), out.bits(remainder, 0, size + 1))
        remainder = _reduce_once(out, doubled, out.constant(modulus, size + 2), size)
        digits = out.shift(Kind.SHL, digits, 1)
    out.scope, out.span = home, home.body
    return remainder


def _long_product(out: Rewriter, a: Value, b: Value, digit: int) -> Value:
    """Horner's rule over the digits of the shorter factor, highest first."""
    if significant_bits(out.ops, a) < significant_bits(out.ops, b):
        a, b = b, a
    home, width = out.scope, out.width(a)
    turns = -(-significant_bits(out.ops, b) // digit)
    digits = out.bits(b, 0, turns * digit)
    total = out.constant(0, width)
    for turn in range(turns):
        out.enter(home, Construct.LOOP, f"digit of a u{width} product of {turns}", turn)
        factor = out.bits(out.bits(digits, (turns - 1) * digit, digit), 0, width)
        product = out.binary(Kind.MUL, a, factor)
        total = out.binary(Kind.ADD, out.shift(Kind.SHL, total, digit), product)
        digits = out.shift(Kind.SHL, digits, digit)
    return total


def _montgomery(out: Rewriter, a: Value, b: Value, modulus: Value, digit: int) -> Value:
    home, width = out.scope, out.width(a)
    digit = min(digit, width)
    # Newton's iteration doubles the correct bits, and an odd number is its own inverse to three.
    low = inverse = out.bits(modulus, 0, digit)
    for _ in range(((digit - 1) // 3).bit_length()):
        error = out.binary(Kind.SUB, out.constant(2, digit), out.binary(Kind.MUL, low, inverse))
        inverse = out.binary(Kind.MUL, inverse, error)
    minus_inverse = out.binary(Kind.SUB, out.constant(0, digit), inverse)

    total = out.constant(0, width + 1)
    for turn, done in enumerate(range(0, width, digit)):
        size = min(digit, width - done)
        out.enter(home, Construct.LOOP, f"{size}-bit digit of a u{width} montmul", turn)
        wide = width + size + 1
        factor = out.bits(out.bits(b, 0, size), 0, wide)
        product = out.binary(Kind.MUL, out.bits(a, 0, wide), factor)
        total = out.binary(Kind.ADD, out.bits(total, 0, wide), product)
        multiple = out.binary(Kind.MUL, out.bits(total, 0, size), out.bits(minus_inverse, 0, size))
        product = out.binary(Kind.MUL, out.bits(modulus, 0, wide), out.bits(multiple, 0, wide))
        total = out.bits(out.binary(Kind.ADD, total, product), size, width + 1)
        b = out.shift(Kind.SHR, b, size)
    out.scope, out.span = home, home.body
    return _reduce_once(out, out.bits(total, 0, width + 2), out.bits(modulus, 0, width + 2), width)


def _times_x(out: Rewriter, word: Value, poly: int) -> Value:
    overflow = out.gate(out.top(word), out.constant(poly, out.width(word)))
    return out.binary(Kind.XOR, out.shift(Kind.SHL, word, 1), overflow)


def _field_product(out: Rewriter, a: Value, b: Value, poly: int) -> Value:
    """Horner's rule over the bits of the shorter factor."""
    if significant_bits(out.ops, a) < significant_bits(out.ops, b):
        a, b = b, a
    home, turns = out.scope, max(1, significant_bits(out.ops, b))
    bits = out.bits(b, 0, turns)
    total = out.constant(0, out.width(a))
    for turn in range(turns):
        out.enter(home, Construct.LOOP, f"bit of {turns} in a product modulo {poly:#x}", turn)
        total = out.binary(Kind.XOR, _times_x(out, total, poly), out.gate(out.top(bits), a))
        bits = out.shift(Kind.SHL, bits, 1)
    return total


def _field_inverse(out: Rewriter, a: Value, poly: int) -> Value:
    """Bernstein and Yang's division steps (2019), which take the same time for all inputs.

    Throughout, f = v·a and g = r·a in the field. After 2n steps g is 0 and f is 1.
    """
    home, width = out.scope, out.width(a)
    count = width.bit_length() + 3
    f, g = out.constant(poly >> 1, width), a  # f is always odd, so its low bit is left out
    v, r = out.constant(0, width), out.constant(1, width)
    minus_delta = out.constant(-1, count)
    for turn in range(2 * width):
        out.enter(home, Construct.LOOP, f"step of an inverse modulo {poly:#x}", turn)
        odd = out.bits(g, 0, 1)
        swap = out.binary(Kind.AND, odd, out.top(minus_delta))
        half = out.shift(Kind.SHR, g, 1)
        g = out.binary(Kind.XOR, half, out.gate(odd, f))
        f = out.select(swap, half, f)
        total = out.binary(Kind.XOR, r, out.gate(odd, v))
        v = out.select(swap, r, v)
        carry = out.gate(out.bits(total, 0, 1), out.constant(poly >> 1, width))
        r = out.binary(Kind.XOR, out.shift(Kind.SHR, total, 1), carry)
        minus_delta = out.select(
            swap,
            out.add(Kind.NOT, count, minus_delta),
            out.binary(Kind.SUB, minus_delta, out.constant(1, count)),
        )
    return v
