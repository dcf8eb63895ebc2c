"""Selects commands for a run of operations, from a graph or from blocks of a routine."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dfc.backends.lpsp.codegen import arithmetic, logic
from dfc.backends.lpsp.codegen.arithmetic import Addend
from dfc.backends.lpsp.codegen.dag import Dag, mask, size_for
from dfc.backends.lpsp.codegen.formulas import TRUE, VARIABLES, boolean, substitute
from dfc.backends.lpsp.codegen.gather import gather, sealed, settled
from dfc.backends.lpsp.codegen.memories import Accesses, Array, look_up, new_array
from dfc.backends.lpsp.codegen.storage import Storage
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit
from dfc.compiler.ir.graph import SEAL, Kind
from dfc.compiler.ir.routine import Access, Attr
from dfc.compiler.ir.semantics import evaluate

_FEWEST_ARRAY_WORDS = 8  # fewer are chosen among by MUX
_SUMS = (Kind.ADD, Kind.SUB)
_BITWISE = (Kind.XOR, Kind.AND, Kind.OR, Kind.NOT)


class Operation(NamedTuple):
    kind: Kind | Access
    width: int
    args: tuple[int, ...]
    attr: Attr


class _Bitwise(NamedTuple):
    """An expression whose parts nothing else uses."""

    leaves: tuple[int, ...]
    truth: int
    uses: int  # of all leaves
    linear: bool


class Selector:
    """Gives each operation its word, in order. The caller supplies inputs, and takes results."""

    def __init__(
        self, dag: Dag, storage: Storage, poly: int | None, operations: Sequence[Operation]
    ) -> None:
        self.words: dict[int, Word] = {}
        self.accesses = Accesses(dag)
        self._dag = dag
        self._storage = storage
        self._poly = poly
        self._operations = operations
        self._uses = Counter(arg for operation in operations for arg in operation.args)
        self._user = {arg: operation.kind for operation in operations for arg in operation.args}
        self._addends: dict[int, list[Addend]] = {}  # of the sums that a larger one takes in
        self._bitwise: dict[int, _Bitwise] = {}
        self._arrays: dict[tuple[int, ...], Array] = {}

    def compute(self, value: int) -> None:
        kind, width, args, attr = self._operations[value]
        assert isinstance(kind, Kind)
        numbers = [self.words[arg].known if arg in self.words else None for arg in args]
        known = [number for number in numbers if number is not None]
        if kind is Kind.CONST:
            assert isinstance(attr, int)
            self.words[value] = constant(attr, width)
        elif len(known) == len(args) and kind is not Kind.LOOKUP:
            widths = [self.words[arg].width for arg in args]
            poly = attr if isinstance(attr, int) else None
            self.words[value] = constant(evaluate(kind, width, known, widths, poly), width)
        elif kind in (*_SUMS, Kind.MUL):
            addends = self._product(*args) if kind is Kind.MUL else self._sum(kind, *args)
            if self._only_user(value) in _SUMS:
                self._addends[value] = addends
            else:
                self.words[value] = arithmetic.total(self._dag, addends, width)
        else:
            word = self._reworded(value) or self._word(value)
            shared = self._only_user(value) not in (Kind.XOR, Kind.NOT, Kind.CONCAT, Kind.LOOKUP)
            self.words[value] = settled(self._dag, word) if shared and word.is_sum else word

    def _reworded(self, value: int) -> Word | None:
        """A bitwise expression that uses some of its few words twice may have a cheaper form."""
        kind, _, args, _ = self._operations[value]
        if kind not in _BITWISE:
            return None
        own = [_Bitwise((arg,), VARIABLES[0], 1, True) for arg in args]
        parts = [
            self._bitwise.get(arg, leaf) if self._uses[arg] == 1 else leaf
            for arg, leaf in zip(args, own, strict=True)
        ]
        if len({leaf for part in parts for leaf in part.leaves}) > len(VARIABLES):
            parts = own
        leaves = tuple(dict.fromkeys(leaf for part in parts for leaf in part.leaves))
        truths = [
            substitute(part.truth, [VARIABLES[leaves.index(leaf)] for leaf in part.leaves])
            for part in parts
        ]
        whole = self._bitwise[value] = _Bitwise(
            leaves,
            evaluate(Kind(kind), TRUE.bit_length(), truths, (), None),
            sum(part.uses for part in parts),
            kind in (Kind.XOR, Kind.NOT) and all(part.linear for part in parts),
        )
        words = [self.words[leaf] for leaf in leaves]
        if whole.linear or whole.uses == len(leaves) or len({word.stage for word in words}) > 1:
            return None
        return boolean(self._dag, whole.truth, words)

    def _only_user(self, value: int) -> Kind | Access | None:
        return self._user[value] if self._uses[value] == 1 else None

    def _whole(self, value: int) -> Word:
        """A word that is used as a whole, and perhaps not only here."""
        word = self.words[value]
        return settled(self._dag, word) if self._uses[value] > 1 else word

    def _word(self, value: int) -> Word:
        kind, width, args, attr = self._operations[value]
        dag, words = self._dag, [self.words[arg] for arg in args]
        a, b = words[0], words[-1]
        match kind:
            case Kind.XOR:
                return self._whole(args[0]) ^ self._whole(args[1])
            case Kind.OR if not a.ones & b.ones:
                return a ^ b
            case Kind.OR:
                return ~logic.conjunction(dag, ~a, ~b, self._only_user(value) is Kind.XOR)
            case Kind.AND:
                return logic.conjunction(dag, a, b, self._only_user(value) is Kind.XOR)
            case Kind.NOT:
                return ~a
            case Kind.CONCAT if attr == SEAL:
                return sealed(dag, a)
            case Kind.CONCAT:
                return joined(words)
            case Kind.SLICE if b.known is not None:
                return a.bits(b.known, width)
            case Kind.SHL | Kind.SHR if b.known is not None:
                return self._whole(args[0]).bits(-b.known if kind is Kind.SHL else b.known, width)
            case Kind.ROL | Kind.ROR if b.known is not None:
                return self._whole(args[0]).rotated(b.known if kind is Kind.ROL else -b.known)
            case Kind.SHL | Kind.SHR | Kind.SLICE:
                return logic.shift(dag, a, b, left=kind is Kind.SHL).bits(0, width)
            case Kind.ROL | Kind.ROR:
                return logic.rotation(dag, a, self._whole(args[1]), left=kind is Kind.ROL)
            case Kind.EQ:
                differ = arithmetic.any_bit(dag, a ^ b)
                return arithmetic.choose(dag, differ, constant(0, 1), constant(1, 1))
            case Kind.LT:
                return arithmetic.less(dag, a, b)
            case Kind.SELECT:
                if_set, if_zero = (b, words[1]) if a.flips else (words[1], b)
                return arithmetic.choose(dag, gather(dag, a.flipped(a.flips)), if_set, if_zero)
            case Kind.LOOKUP:
                return look_up(dag, self._storage, attr, a, width)  # type: ignore[arg-type]
            case Kind.PICK:
                return self._pick(a, args[1:], width)
            case Kind.GFMUL:
                assert isinstance(attr, int)
                return logic.field_product(dag, a, b, attr, attr == self._poly)
        unit, size = (
            {Kind.GFINV: Unit.MULINV, Kind.ADDMOD: Unit.ADDMOD}[Kind(kind)],
            size_for(width),
        )
        operands = (gather(dag, word, mask(size)) for word in words)
        return result_of(dag.command(unit, size, *operands), width)

    def _sum(self, kind: Kind, a: int, b: int) -> list[Addend]:
        first, second = (
            self._addends.pop(arg) if arg in self._addends else [(self.words[arg], 1)]
            for arg in (a, b)
        )
        return first + [(word, sign if kind is Kind.ADD else -sign) for word, sign in second]

    def _product(self, a: int, b: int) -> list[Addend]:
        """A square needs fewer products of digits, so (x << s + c) * x is multiplied out."""
        for plain, other in ((a, b), (b, a)):
            base, shift, number = self._as_line(other)
            word = self.words[plain]
            if base == plain and word.width > WORD_BITS // 2 and number.bit_count() <= 1:
                linear = arithmetic.partial_products(self._dag, word, constant(number, word.width))
                return arithmetic.partial_products(self._dag, word, word, shift) + linear
        return arithmetic.partial_products(self._dag, self.words[a], self.words[b])

    def _as_line(self, value: int) -> tuple[int, int, int]:
        """The value as (x << s) + c: x, s and c."""
        number = 0
        for kinds in ((Kind.ADD,), (Kind.MUL, Kind.SHL)):
            kind, _, args, _ = self._operations[value]
            for x, fixed in (args, args[::-1])[: 2 - (kind is Kind.SHL)] if kind in kinds else ():
                known = self.words[fixed].known if fixed in self.words else None
                if known is not None and kind is Kind.ADD:
                    value, number = x, known
                    break
                if known is not None and (kind is Kind.SHL or known.bit_count() == 1):
                    return x, known if kind is Kind.SHL else known.bit_length() - 1, number
        return value, 0, number

    def _pick(self, index: Word, values: tuple[int, ...], width: int) -> Word:
        words = [self.words[value] for value in values]
        if index.known is not None:
            return words[index.known]
        needed = len(words) * -(-width // WORD_BITS)
        worthwhile = len(words) >= _FEWEST_ARRAY_WORDS and needed <= self._storage.room // 2
        if worthwhile and values not in self._arrays:
            array = self._arrays[values] = new_array(self._storage, len(words), width)
            for place, word in enumerate(words):
                self.accesses.store(array, constant(place, index.width), word)
        if values in self._arrays:
            return self.accesses.load(self._arrays[values], index, max(w.stage for w in words))
        for level in range(index.width):
            bit = gather(self._dag, index.bits(level, 1))
            pairs = zip(words[1::2], words[::2], strict=True)
            words = [arithmetic.choose(self._dag, bit, *pair) for pair in pairs]
        return words[0]
