"""The graph's operations on words of any width, with no branch and no loop that data decides.

Words of a limb or two get expressions. Wider ones call the functions of runtime.c.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from dfc.backends.cpu.c.body import ALL, Node, Role
from dfc.backends.cpu.c.tables import Tables
from dfc.backends.cpu.c.words import FEW_LIMBS, Word, Words, bits_of, constant, word_of
from dfc.backends.cpu.program import LIMB, CpuStep, limbs_in
from dfc.plugin import SEAL, Kind, evaluate

_SIGNS = {Kind.XOR: "^", Kind.AND: "&", Kind.OR: "|", Kind.ADD: "+", Kind.SUB: "-", Kind.MUL: "*"}
_ON_ARRAYS = {
    Kind.ADD: "add",
    Kind.SUB: "subtract",
    Kind.MUL: "multiply",
    Kind.ADDMOD: "add_modulo",
    Kind.SUBMOD: "subtract_modulo",
}
# The bit that two bits give, where that needs no operation.
_WIRES: dict[Kind, Callable[[int, int], int | None]] = {
    Kind.XOR: lambda a, b: 0 if a == b else None if a and b else a or b,
    Kind.AND: lambda a, b: 0 if not (a and b) else a if b in (1, a) else b if a == 1 else None,
    Kind.OR: lambda a, b: 1 if 1 in (a, b) else a if b in (0, a) else None if a else b,
}
_SHORT_FACTOR = 8  # bits of a constant by which a field's product is spelled out
FEW_CHOICES = 4  # a longer array is read at its index
_WIDEST_INDEX = 24


class Arithmetic:
    def __init__(self, words: Words, tables: Tables) -> None:
        self._words = words
        self._body = words.body
        self._tables = tables

    def compute(self, step: CpuStep, args: Sequence[Word]) -> Word:
        kind, width, attr, words = step.kind, step.width, step.attr, self._words
        if kind is Kind.CONST:
            return constant(attr, width)
        if kind is Kind.LOOKUP:
            return self._lookup(attr, args[0], width)
        if not isinstance(kind, Kind):
            raise ValueError(f"{kind.name} is no operation")
        numbers = [number for arg in args if (number := arg.number) is not None]
        if len(numbers) == len(args):
            return constant(evaluate(kind, width, numbers, [*map(len, args)], attr), width)

        sized, count = [arg.cut(0, width) for arg in args], limbs_in(width)
        match kind:
            case Kind.XOR | Kind.AND | Kind.OR:
                return self._bitwise(kind, sized[0], sized[1])
            case Kind.NOT:
                return self._not(sized[0])
            case Kind.CONCAT if attr == SEAL:
                limbs = words.limbs(sized[0])
                return word_of([self._body.call("hide", x, ones=x.ones) for x in limbs], width)
            case Kind.CONCAT:
                return Word(tuple(bit for arg in args for bit in arg.bits)).cut(0, width)
            case Kind.SHL:
                return self._shift(sized[0], args[1], 1)
            case Kind.SHR | Kind.SLICE:
                return self._shift(args[0], args[1], -1).cut(0, width)
            case Kind.ROL | Kind.ROR:
                return self._rotate(sized[0], args[1], 1 if kind is Kind.ROL else -1)
            case Kind.EQ:
                return self._is_zero(self._bitwise(Kind.XOR, *_alike(*args))).cut(0, width)
            case Kind.LT:
                return self._less(*_alike(*args)).cut(0, width)
            case Kind.SELECT:
                return self._select(args[0], sized[1], sized[2])
            case Kind.PICK:
                return self._pick(args[0], sized[1:])
            case Kind.ADD | Kind.SUB | Kind.MUL if count == 1:
                a, b = map(words.limb, sized)
                return word_of([self._body.infix(a, _SIGNS[kind], b)], width)
            case Kind.ADD | Kind.SUB if count == 2:
                return self._double_sum(kind, sized[0], sized[1])
            case Kind.GFMUL:
                return self._field_product(sized[0], sized[1], attr)
            case Kind.GFINV:
                half = constant(attr >> 1, width)
                return words.result_of(width, "field_inverse", sized[0], half, width)
            case Kind.MONTMUL:
                # The function divides by a power of whole limbs, so one factor makes up for that.
                raised = sized[0].cut(width - LIMB * count, LIMB * count)
                return words.result_of(width, "montgomery", raised, sized[1], sized[2], count)
        if len(sized) != 2 + (kind in (Kind.ADDMOD, Kind.SUBMOD)):
            raise ValueError(f"{kind.name} has the wrong operands")
        return words.result_of(width, _ON_ARRAYS[kind], *sized, count)

    def _by_loop(self, expression: str, words: Sequence[Word], *more: Node) -> Word | None:
        """Limb by limb, if the words are long and lie in arrays."""
        count = limbs_in(len(words[0]))
        if count <= FEW_LIMBS:
            return None
        homes = [home for word in words if (home := self._words.home(self._words.limbs(word)))]
        if len(homes) < len(words):
            return None
        loop = f"for (size_t i = 0; i < {count}; i++) {{it}}[i] = {expression};"
        return self._words.filled(len(words[0]), loop, *homes, *more)

    def _bitwise(self, kind: Kind, a: Word, b: Word) -> Word:
        wired = [*map(_WIRES[kind], a.bits, b.bits)]
        if None in wired and (word := self._by_loop(f"{{0}}[i] {_SIGNS[kind]} {{1}}[i]", (a, b))):
            return word
        bits: list[int] = []
        for offset in range(0, len(a), LIMB):
            part = wired[offset : offset + LIMB]
            if None in part:
                x, y = (self._words.limb(word.cut(offset, len(part))) for word in (a, b))
                ones = x.ones & y.ones if kind is Kind.AND else x.ones | y.ones
                bits += bits_of(self._body.infix(x, _SIGNS[kind], y, ones))[: len(part)]
            else:
                bits += (bit or 0 for bit in part)
        return Word(tuple(bits))

    def _not(self, word: Word) -> Word:
        return self._bitwise(Kind.XOR, word, constant(-1, len(word)))

    def _is_zero(self, word: Word) -> Word:
        if word.number is not None:
            return constant(word.number == 0, 1)
        limbs = [limb for limb in self._words.limbs(word) if limb.ones]
        any_bit = reduce(lambda a, b: self._body.infix(a, "|", b), limbs)
        return word_of([self._body.call("less", any_bit, self._body.number(1), ones=1)], 1)

    def _less(self, a: Word, b: Word) -> Word:
        if len(a) <= LIMB:
            return word_of([self._body.call("less", *map(self._words.limb, (a, b)), ones=1)], 1)
        count = limbs_in(len(a))
        arrays = map(self._words.array, (a, b))
        return word_of([self._body.call("below", *arrays, count, ones=1, cost=count + 8)], 1)

    def _select(self, bit: Word, if_set: Word, if_clear: Word) -> Word:
        bit, body = bit.cut(0, 1), self._body
        if bit.number is not None:
            return if_set if bit.number else if_clear
        mask = body.call("spread", self._words.limb(bit))
        if word := self._by_loop("choose({2}, {0}[i], {1}[i])", (if_set, if_clear), mask):
            return word
        limbs = []
        for a, b in zip(self._words.limbs(if_set), self._words.limbs(if_clear), strict=True):
            if a is b:
                limbs.append(a)
            elif not b.ones:
                limbs.append(body.infix(mask, "&", a, a.ones))
            else:
                limbs.append(body.call("choose", mask, a, b, ones=a.ones | b.ones, cost=3))
        return word_of(limbs, len(if_set))

    def _pick(self, index: Word, choices: Sequence[Word]) -> Word:
        if len(choices) != 1 << min(len(index), _WIDEST_INDEX):
            raise ValueError("an index and its array differ in size")
        if len(choices) <= FEW_CHOICES or index.number is not None:
            for place in range(len(index)):
                pairs = zip(choices[1::2], choices[::2], strict=True)
                choices = [self._select(index.cut(place, 1), *pair) for pair in pairs]
            return choices[0]
        words, width = self._words, len(choices[0])
        array = words.array_of([limb for choice in choices for limb in words.limbs(choice)])
        at, count = words.limb(index), limbs_in(width)
        forms = (f"{{0}}[{scaled('{1}', count, n)}]" for n in range(count))
        return word_of([self._body.add(Role.VALUE, form, array, at) for form in forms], width)

    def _lookup(self, entries: tuple[int, ...], index: Word, width: int) -> Word:
        # A table may be shorter than its index can reach, in turns that ignore what they read.
        bits = min((len(entries) - 1).bit_length(), len(index))
        entries = (*entries, *[entries[-1]] * ((1 << bits) - len(entries)))
        place = self._words.limb(index.cut(0, bits))
        columns = (
            tuple(entry >> offset & ALL for entry in entries) for offset in range(0, width, LIMB)
        )
        return word_of([self._tables.read(self._body, each, place) for each in columns], width)

    def _shift(self, word: Word, amount: Word, direction: int) -> Word:
        width = len(word)
        if amount.number is not None:
            # The caller may cut a wider word out, which is 0 up there.
            return word.cut(-direction * amount.number, width)
        low = (max(width, LIMB) - 1).bit_length()
        within = self._is_zero(amount.cut(low, max(len(amount) - low, 1)))
        if width <= LIMB:
            sign = "<<" if direction > 0 else ">>"
            operands = (self._words.limb(word), self._words.limb(amount.cut(0, low)))
            form = f"{'(uint32_t)' * (word.number is not None)}{{0}} {sign} {{1}}"
            word = word_of([self._body.add(Role.VALUE, form, *operands, operator=sign)], width)
        else:
            # Longest first, so that of a slice by data most limbs are soon not needed.
            for place in reversed(range(min(low, len(amount)))):
                moved = word.cut(-direction * (1 << place), width)
                word = self._select(amount.cut(place, 1), moved, word)
        return self._select(within, word, constant(0, width))

    def _rotate(self, word: Word, amount: Word, direction: int) -> Word:
        width, words, body = len(word), self._words, self._body
        if amount.number is not None:
            return word.rotated(direction * amount.number)
        if width.bit_count() > 1 and len(amount) >= width.bit_length():
            rest = body.call("modulo", words.array(amount), len(amount), width, cost=20)
            amount = word_of([rest], LIMB)
        amount = amount.cut(0, (width - 1).bit_length())
        if width == LIMB:
            function = "rotl" if direction > 0 else "rotr"
            return word_of([body.call(function, words.limb(word), words.limb(amount))], width)
        if 1 < width <= LIMB // 2:
            twice = self._shift(Word(word.bits * 2), amount, direction)
            return twice.cut(width * (direction > 0), width)
        for place in range(len(amount)):
            word = self._select(amount.cut(place, 1), word.rotated(direction << place), word)
        return word

    def _double_sum(self, kind: Kind, a: Word, b: Word) -> Word:
        body, sign = self._body, _SIGNS[kind]
        (a_low, a_high), (b_low, b_high) = self._words.limbs(a), self._words.limbs(b)
        low = body.infix(a_low, sign, b_low)
        carry = body.call("less", *((low, a_low) if kind is Kind.ADD else (a_low, b_low)), ones=1)
        return word_of([low, body.infix(body.infix(a_high, sign, b_high), sign, carry)], len(a))

    def _field_product(self, a: Word, b: Word, poly: int) -> Word:
        width = len(a)
        low = constant(poly, width)
        if a.number is not None:
            a, b = b, a
        if b.number is None or b.number >> _SHORT_FACTOR:
            if width > LIMB:
                return self._words.result_of(width, "field_product", a, b, low, width)
            limbs = map(self._words.limb, (a, b, low))
            return word_of([self._body.call("limb_product", *limbs, width, cost=12)], width)
        total = zero = constant(0, width)
        for place in range(b.number.bit_length()):
            if place:
                overflow = self._select(a.cut(width - 1, 1), low, zero)
                a = self._bitwise(Kind.XOR, a.cut(-1, width), overflow)
            if b.number >> place & 1:
                total = self._bitwise(Kind.XOR, total, a)
        return total


def scaled(index: str, limbs: int, limb: int) -> str:
    """Where a limb of an entry lies, in an array whose entries have so many."""
    return f"{f'{limbs} * ' * (limbs > 1)}{index}{f' + {limb}' * (limb > 0)}"


def _alike(a: Word, b: Word) -> tuple[Word, Word]:
    width = max(len(a), len(b))
    return a.cut(0, width), b.cut(0, width)
