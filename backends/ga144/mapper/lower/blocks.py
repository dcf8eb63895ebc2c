"""Lowers the instructions of a block, one kind after another."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from dfc.backends.ga144.machine.isa import WORD_BITS
from dfc.backends.ga144.mapper.atoms import Field, Role
from dfc.backends.ga144.mapper.lower import arithmetic, snippets
from dfc.backends.ga144.mapper.lower.foresight import Grain
from dfc.backends.ga144.mapper.lower.limbs import ones
from dfc.backends.ga144.mapper.lower.tables import Memories, look_up
from dfc.backends.ga144.mapper.lower.words import (
    Bit,
    HostBit,
    LimbBit,
    Word,
    Words,
    constant_word,
    cuts,
    number_of,
    resize,
)
from dfc.compiler.ir import galois
from dfc.compiler.ir.graph import SEAL, Kind
from dfc.compiler.ir.routine import Access, Instruction, Routine

# Operations that are summed up together when nothing else needs the partial results.
_ADDITIVE = (Kind.ADD, Kind.SUB)
_SHORTEST_SENT = 8  # bits; fewer are put together on the chip rather than by the host


class BlockLowering:
    def __init__(
        self,
        words: Words,
        memories: Memories,
        routine: Routine,
        number: int,
        grain: Grain | None,
        arrivals: Mapping[object, float],
    ) -> None:
        self._words = words
        self._limbs = words.limbs
        self._memories = memories
        self._signature = routine.signature
        self._block = block = routine.blocks[number]
        self._grain = grain or Grain(0, frozenset(), ())
        self._pieced = grain.instructions[number] if grain else frozenset()
        self._arrivals = arrivals
        self._values: dict[int, Word] = {}
        self._results: dict[HostBit, Bit] = {}
        uses = Counter(arg for instruction in block for arg in instruction.args)
        self._absorbed = {
            arg
            for instruction in block
            for arg in instruction.args
            if uses[arg] == 1 and self._absorbs(instruction, block[arg])
        }

    @staticmethod
    def _absorbs(user: Instruction, operand: Instruction) -> bool:
        if user.kind in _ADDITIVE:
            return operand.kind in (*_ADDITIVE, Kind.MUL)
        return user.kind is Kind.XOR and operand.kind in (Kind.XOR, Kind.GFMUL)

    def run(self) -> None:
        self._limbs.start_block()
        for index, instruction in enumerate(self._block):
            if index not in self._absorbed:
                if instruction.layer:
                    self._limbs.layer, self._limbs.span = instruction.layer, instruction.span
                self._words.grain = self._grain.bits if index in self._pieced else None
                self._values[index] = self._lower(index, instruction)
        self._send_results()

    def _lower(self, index: int, instruction: Instruction) -> Word:
        words, kind, width = self._words, instruction.kind, instruction.width
        if kind in (*_ADDITIVE, Kind.MUL):
            return self._sum(index)
        if kind in (Kind.XOR, Kind.GFMUL):
            return self._field_sum(index)
        args = [self._values[arg] for arg in instruction.args]
        attr: Any = instruction.attr
        match kind:
            case Kind.CONST:
                return constant_word(attr, width)
            case Kind.AND | Kind.OR:
                return words.logic(args[0], args[1], absorbing=int(kind is Kind.OR))
            case Kind.NOT:
                return words.invert(args[0])
            case Kind.SHL | Kind.SHR | Kind.ROL | Kind.ROR | Kind.SLICE:
                left, rotate = kind in (Kind.SHL, Kind.ROL), kind in (Kind.ROL, Kind.ROR)
                return resize(arithmetic.shift(words, args[0], args[1], left, rotate), width)
            case Kind.EQ:
                return (words.is_zero(words.xor(args)),)
            case Kind.LT:
                return arithmetic.less(words, args[0], args[1])
            case Kind.SELECT:
                return words.select(args[0][0], resize(args[1], width), resize(args[2], width))
            case Kind.CARRY:
                limbs = tuple(words.limb(arg, clean=True) for arg in args)
                *_, value = self._limbs.compute(snippets.carry(attr), limbs, *[ones(width)] * 3)
                return words.of(value, width)
            case Kind.CONCAT if attr == SEAL:
                return words.sealed(args[0])
            case Kind.CONCAT:
                return tuple(bit for arg in args for bit in arg)
            case Kind.LOOKUP:
                return look_up(words, args[0], attr, width)
            case Kind.PICK:
                return words.pick(args[0], args[1:])
            case Access.LOAD | Access.STORE:
                return self._memories.access(attr, args[0], width, (*args, None)[1])
            case Access.READ:
                return self._read(attr, width)
            case Access.WRITE:
                for part, cut in enumerate(self._cuts(attr, width)):
                    value = words.limb(resize(args[0], width)[cut], clean=True)
                    self._limbs.emit(Role.WRITE, (attr, part), (value,))
                return ()
            case Access.RECEIVE:
                ports = [(self._signature.inputs[port], word) for port, word in attr]
                first = HostBit(tuple((port.name, port.bit_of(word)) for port, word in ports))
                return tuple(first.offset(bit) for bit in range(width))
            case Access.SEND:
                result = self._signature.result
                first = HostBit(tuple((result.name, result.bit_of(word)) for word in attr))
                self._results.update({first.offset(i): bit for i, bit in enumerate(args[0])})
                return ()
        raise AssertionError(f"{kind} should have been expanded")

    def _cuts(self, variable: int, width: int) -> Iterator[slice]:
        return cuts(width, self._grain.bits if variable in self._grain.variables else None)

    def _read(self, variable: int, width: int) -> Word:
        out: Word = ()
        for part, cut in enumerate(self._cuts(variable, width)):
            size = cut.stop - cut.start
            value = self._limbs.read((variable, part), size, self._arrivals.get(variable, 0))
            out += self._words.of(value, size)
        return out

    def _sum(self, root: int) -> Word:
        terms: tuple[list[Word], list[Word]] = ([], [])
        pending = [(root, False)]
        while pending:
            index, negated = pending.pop()
            kind, _, args, *_ = self._block[index]
            if index in self._values:
                terms[negated].append(self._values[index])
            elif kind is Kind.MUL:
                a, b = (self._values[arg] for arg in args)
                terms[negated].extend(arithmetic.product_terms(self._words, a, b))
            else:
                pending += [(args[1], negated != (kind is Kind.SUB)), (args[0], negated)]
        if len(terms[0]) == 1 and not terms[1]:
            return terms[0][0]
        return arithmetic.add(self._words, *terms, self._block[root].width)

    def _field_sum(self, root: int) -> Word:
        """An XOR of many terms. Products in one field are gathered by powers of x."""
        words, width = self._words, self._block[root].width
        plain: list[Word] = []
        fields: dict[Any, dict[int, list[Word]]] = defaultdict(lambda: defaultdict(list))
        pending = [root]
        while pending:
            index = pending.pop()
            kind, _, args, poly, layer, span = self._block[index]
            if index in self._values:
                plain.append(self._values[index])
            elif kind is Kind.XOR:
                pending += reversed(args)
            else:
                # The products are most of the work, so the sum goes by their name.
                self._limbs.layer, self._limbs.span = layer, span
                a, b = (self._values[arg] for arg in args)
                x, y = number_of(a), number_of(b)
                if x is not None and y is not None and isinstance(poly, int):
                    plain.append(constant_word(galois.multiply(x, y, poly), width))
                    continue
                a, b = (b, a) if x is not None else (a, b)
                for power, bit in enumerate(b):
                    if bit != 0:
                        fields[poly][power].append(words.select(bit, a, (0,) * width))
        for poly, powers in fields.items():
            layers = [[*plain, *powers[0]], *(powers[k] for k in range(1, max(powers) + 1))]
            plain = [arithmetic.field_sum(words, layers, poly)]
        return words.xor(plain) if plain else (0,) * width

    def _send_results(self) -> None:
        """Cut the result where its limbs end, since the host puts the pieces together for free."""
        pieces: list[tuple[HostBit, list[Bit]]] = []
        for place, bit in sorted(self._results.items(), key=lambda item: item[0]):
            if pieces and _extends(*pieces[-1], place, bit):
                pieces[-1][1].append(bit)
            else:
                pieces.append((place, [bit]))
        sent: set[int] = set()
        for first, bits in reversed(pieces):
            value = self._words.limb(tuple(bits), clean=True)
            # The host neither echoes a word nor reads one twice.
            if value in sent or value in self._words.inputs:
                (value,) = self._limbs.emit(Role.COMPUTE, snippets.COPY, (value,), ones(len(bits)))
            sent.add(value)
            self._limbs.emit(Role.OUTPUT, Field(first.places, len(bits)), (value,))


def _extends(first: HostBit, bits: list[Bit], place: HostBit, bit: Bit) -> bool:
    """Whether the bit at `place` can go in the same transfer as the `bits` from `first` up."""
    if len(bits) == WORD_BITS or place != first.offset(len(bits)):
        return False
    if len(bits) < _SHORTEST_SENT:
        return True
    last = bits[-1]
    if isinstance(last, LimbBit):
        return bit == LimbBit(last.value, last.bit + 1)
    return bit == last.offset(1) if isinstance(last, HostBit) else isinstance(bit, int)
