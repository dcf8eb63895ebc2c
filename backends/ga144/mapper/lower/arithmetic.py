"""Sums, products, shifts by data and small binary fields, on words of any width."""

from collections.abc import Sequence

from dfc.backends.ga144.machine.isa import WORD_BITS, WORD_MASK
from dfc.backends.ga144.mapper.atoms import Table
from dfc.backends.ga144.mapper.lower import snippets
from dfc.backends.ga144.mapper.lower.limbs import SIGN, ones
from dfc.backends.ga144.mapper.lower.tables import look_up
from dfc.backends.ga144.mapper.lower.words import (
    LIMB_BITS,
    Word,
    Words,
    constant_word,
    cuts,
    number_of,
    resize,
    rotate_left,
    trim,
)
from dfc.compiler.ir import galois

_MOST_SHIFTED_ADDS = 3  # a constant factor with more ones than this uses the multiplier
_FINE_BITS = 4  # of a shift's amount, that move bits within a limb
_REDUCED_AT_ONCE = 4


def add(words: Words, plus: Sequence[Word], minus: Sequence[Word], width: int) -> Word:
    """Column by column. The spare bits of a limb collect the carries of several addends."""
    limbs = words.limbs
    constant = len(minus)
    terms = []
    for word, negated in (*((w, False) for w in plus), *((w, True) for w in minus)):
        number = number_of(word)
        if number is None:
            terms.append((resize(word, width), negated))
        else:
            constant += ~number if negated else number
    out: Word = ()
    carries: list[int] = []
    for cut in cuts(width):
        size, top = cut.stop - cut.start, cut.stop == width
        column = [limbs.constant(constant >> cut.start & ones(size))]
        for word, negated in terms:
            # Junk in the top limb does no harm, unless zeros there are worth knowing of.
            value = words.limb(word[cut], clean=not top or word[-1] == 0)
            if negated:
                value = limbs.invert(value) if top else limbs.xor(value, limbs.constant(ones(size)))
            column.append(value)
        column, carries = sorted(column + carries, key=lambda v: limbs.facts[v].depth), []
        total = limbs.constant(0)
        for value in column:
            if not top and limbs.facts[total].limit + limbs.facts[value].limit > WORD_MASK:
                carries.append(_carry(words, total))
                total = limbs.mask(total, ones(LIMB_BITS))
            total = limbs.add(total, value)
        if not top:
            carries.append(_carry(words, total))
        out += words.of(total, size)
    return out


def _carry(words: Words, total: int) -> int:
    return words.limb(trim(words.of(total, WORD_BITS - LIMB_BITS, LIMB_BITS)) or (0,), clean=True)


def less(words: Words, a: Word, b: Word) -> Word:
    width = max(len(trim(a)), len(trim(b))) + 1
    return add(words, [resize(a, width)], [resize(b, width)], width)[-1:]


def _limbs_of(word: Word) -> list[tuple[int, Word]]:
    word = trim(word)
    return [(start, word[start : start + LIMB_BITS]) for start in range(0, len(word), LIMB_BITS)]


def _multiply(words: Words, factor: int, digit: Word, addend: int | None) -> tuple[Word, int]:
    """`factor`·`digit` + `addend`: as many low bits as the digit has, and the rest in a limb."""
    limbs, steps = words.limbs, len(digit)
    extra = () if addend is None else (addend,)
    most = limbs.facts[factor].limit * ones(steps) + sum(limbs.facts[v].limit for v in extra)
    snippet = snippets.multiply(steps, bool(extra))
    inputs = (factor, *extra, words.limb(digit))
    _, high, low = limbs.compute(snippet, inputs, WORD_MASK, most >> steps, WORD_MASK)
    return words.of(low, steps, WORD_BITS - steps), high


def product_terms(words: Words, a: Word, b: Word) -> list[Word]:
    """Words whose sum is a·b, in the width of `a`."""
    width = len(a)
    if number_of(a) is not None or (number_of(b) is None and len(trim(a)) < len(trim(b))):
        a, b = b, a
    number = number_of(b)
    if number is not None and number.bit_count() <= _MOST_SHIFTED_ADDS:
        return [resize((0,) * i + a, width) for i in range(width) if number >> i & 1]
    rows = []
    for offset, part in _limbs_of(b):
        if number_of(part) == 0:
            continue
        factor = words.limb(part, clean=True)
        row: Word = (0,) * offset
        high = None
        for _, digit in _limbs_of(a[: width - offset]):
            low, high = _multiply(words, factor, digit, high)
            row += low
        rows.append(resize(row + (() if high is None else words.of(high, LIMB_BITS)), width))
    return rows


def _spread(words: Words, word: Word, powers: Sequence[int], amount: Word) -> list[Word]:
    """Words, 16 bits longer than `word`, whose XOR is word·powers[amount]."""
    factor = words.limb(look_up(words, amount, tuple(powers), LIMB_BITS + 1), clean=True)
    terms = []
    for offset, digit in _limbs_of(word):
        low, high = _multiply(words, factor, digit, None)
        terms.append(resize((0,) * offset + low + words.of(high, LIMB_BITS), len(word) + LIMB_BITS))
    return terms or [(0,) * (len(word) + LIMB_BITS)]


def shift(words: Words, word: Word, amount: Word, left: bool, rotate: bool) -> Word:
    """The low bits of the amount act by a multiplication, and each other by a selection."""
    width = len(word)

    def moved(word: Word, by: int) -> Word:
        if rotate:
            return rotate_left(word, by if left else -by)
        by = min(by, width)
        return resize((0,) * by + word if left else word[by:], width)

    number = number_of(amount)
    if number is not None:
        return moved(word, number)
    amount, reach = trim(amount), (width - 1).bit_length()
    excess = () if rotate else amount[reach:]
    if not rotate or width.bit_count() == 1:
        amount = amount[:reach]
    done = 0
    if len(amount) > 2:
        done = min(len(amount), _FINE_BITS)
        powers = [1 << (n if left else LIMB_BITS - n) for n in range(1 << done)]
        terms = _spread(words, word, powers, amount[:done])
        if rotate:
            pieces = [
                resize(t[i : i + width], width) for t in terms for i in range(0, len(t), width)
            ]
            word = words.xor([rotate_left(piece, 0 if left else -LIMB_BITS) for piece in pieces])
        else:
            word = words.xor([term[:width] if left else term[LIMB_BITS:] for term in terms])
    for place in range(done, len(amount)):
        word = words.select(amount[place], moved(word, 1 << place), word)
    return words.select(words.is_zero(excess), word, (0,) * width) if excess else word


def field_sum(words: Words, layers: Sequence[Sequence[Word]], poly: int) -> Word:
    """The sum over k of x^k times the words of `layers[k]`, in a field of at most 16 bits.

    By Horner's rule, letting bits spill over the top and folding several back with one lookup.
    """
    limbs, width = words.limbs, poly.bit_length() - 1
    spare = min(_REDUCED_AT_ONCE, SIGN - width, len(layers) - 1)
    spills = (bits << width for bits in range(1 << spare))
    table = Table(tuple(spill ^ galois.remainder(spill, poly) for spill in spills))
    total: Word = constant_word(0, width)
    for power in reversed(range(1, len(layers))):
        total = (0, *words.xor([total, *(resize(word, len(total)) for word in layers[power])]))
        if len(total) == width + spare or power == 1:
            value = words.limb(total, clean=True)
            if limbs.facts[value].maybe >> width:
                (value,) = limbs.compute(snippets.reduce(table, width), (value,), ones(width))
            total = words.of(value, width)
    return words.xor([total, *layers[0]])
