"""Spells each step as the words that make a row do it: messages for the cells, calls to the head.

A step leaves its result on top of the cells' stacks. They are rings, so nothing is ever dropped
for tidiness.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from dfc.backends.ga144.machine.chip import RAM_WORDS
from dfc.backends.ga144.machine.isa import OPS, WORD_MASK, encode
from dfc.backends.ga144.systolic.cells import LIMB_BITS, LIMB_MASK, Cells, limbs_of
from dfc.backends.ga144.systolic.registers import Allocation, operands
from dfc.backends.ga144.systolic.steps import Do, Kernel, RowStep

Token = int | str
"""A word for the row, with bit 17 clear, or the name of a routine of the head or a spill node."""

Phrase = tuple["Token | Routine", ...]

SPILL_WORDS = 42  # the last of its RAM
_FIRST_SPILLED = RAM_WORDS - SPILL_WORDS


@dataclass(frozen=True, slots=True, eq=False)
class Routine:
    """Phrases that are folded once, however often they are used."""

    phrases: Sequence[Phrase]
    turns: int = 1


_CARRY = 1 << LIMB_BITS


class Segment(NamedTuple):
    """Phrases, and then the step whose words the driver has to pass in or out, if any."""

    phrases: Sequence[Phrase]
    transfer: RowStep | None = None


def routines_for(steps: Sequence[RowStep]) -> set[str]:
    kinds = {step.do for step in steps}
    routines = {"ripple"}
    if kinds & {Do.MONTMUL, Do.PRODUCT}:
        routines.add("montgomery")
    if Do.GFMUL in kinds:
        routines.add("field")
    return routines


@cache
def _instruction(ops: str, target: int | None = None) -> int:
    """Bit 17 is clear only if the first op is one of the ALU's, hence the nops that lead some."""
    word = encode([OPS[name] for name in ops.split()], target) ^ WORD_MASK
    assert not word >> 17
    return word


def _message(ops: str, argument: Token = 0) -> Phrase:
    return argument, _instruction(ops)


def _down(limbs: int) -> Phrase:
    return _message(". !b @ unext", limbs - 1)


def _up(limbs: int) -> Phrase:
    """The words that enter at the bottom must follow."""
    return _message(". ! @b unext", limbs - 1)


def _take(limbs: int = 1) -> Phrase:
    """The head reads what the row pushes out, and keeps the last limb."""
    return "take", limbs - 1


_ZERO = _message("r>")
_TO_HEAD = _down(1) + _take()
_SIGN_TO_HEAD = _message(". @ !b") + _take()
_PEEK = _message("dup !b @") + _take()

EACH_LIMB = {Do.SEND: _down(1), Do.PASS: (*_up(1), 0, *_message(". @ !b"))}
"""What brings the next limb of an outgoing value to the head."""


def _spilled(step: RowStep) -> Iterator[tuple[int, range]]:
    """Each spill node that holds some of the value, and its words there, lowest limb first."""
    start, stop = step.attr, step.attr + limbs_of(step.width)
    for spill_node in range(start // SPILL_WORDS, (stop - 1) // SPILL_WORDS + 1):
        base = spill_node * SPILL_WORDS
        yield spill_node, range(max(start - base, 0), min(stop - base, SPILL_WORDS))


def spill_nodes_for(steps: Sequence[RowStep]) -> int:
    used = (spill_node for step in steps if step.do is Do.SPILL for spill_node, _ in _spilled(step))
    return max(used, default=-1) + 1


class Microcode:
    def __init__(
        self, cells: Cells, allocation: Allocation, kernels: Mapping[Kernel, Allocation]
    ) -> None:
        self._loops: dict[tuple[tuple[Phrase, ...], int], Routine] = {}
        self._kernels = {kernel: Microcode(cells, own, {}) for kernel, own in kernels.items()}
        self._routines = {kernel: own._routine(kernel) for kernel, own in self._kernels.items()}
        self._cells = cells
        self._registers = allocation.registers
        self._limbs = allocation.job.limbs

    def segments(self, steps: Sequence[RowStep]) -> Iterator[Segment]:
        phrases: list[Phrase] = []
        around: list[tuple[list[Phrase], int]] = []  # for each open loop, what came before it
        top = None
        for step, follower in zip(steps, [*steps[1:], None], strict=False):
            args = operands(step, top)
            if step.do is Do.LOOP:
                around.append((phrases, step.attr))
                phrases = []
            elif step.do is Do.END:
                (phrases, turns), body = around.pop(), tuple(phrases)
                phrases.append((self._loops.setdefault((body, turns), Routine(body, turns)),))
            else:
                start = () if not args or args[0] is top else self._load(args[0])
                phrases.append(start + self._work(step, args))
            if step.do in (Do.RECEIVE, *EACH_LIMB):
                yield Segment(phrases, step)
                phrases = []
            wanted = follower is not None and operands(follower, step)[:1] == (step,)
            top = step if wanted else None
            if step in self._registers:
                phrases.append(_message("dup") * wanted + self._store(step))
        if phrases:
            yield Segment(phrases)

    def _routine(self, kernel: Kernel) -> Routine:
        def spelled(steps: Sequence[RowStep]) -> list[Phrase]:
            run = [step for step in steps if step.do not in (Do.PARAMETER, Do.RETURN)]
            return [phrase for segment in self.segments(run) for phrase in segment.phrases]

        loop = [(Routine(spelled(kernel.turn)),)] * kernel.turns
        return Routine([*spelled(kernel.setup), *loop, *spelled(kernel.finish)])

    def _linkage(self, step: RowStep, kernel: Kernel) -> Phrase:
        own = self._kernels[kernel]
        if step.do is Do.ARGUMENT:
            return own._store(kernel.parameters[step.attr])
        if step.do is Do.RESULT:
            return own._load(kernel.results[step.attr])
        return (self._routines[kernel],)

    def _address(self, value: RowStep) -> int:
        return self._cells.registers[self._registers[value]]

    def _load(self, value: RowStep) -> Phrase:
        if value.do is not Do.CONST or value in self._registers:
            return _message("r> a! @", self._address(value))
        if not value.attr:
            return _ZERO
        places = reversed(range(limbs_of(value.width)))
        limbs = tuple(value.attr >> LIMB_BITS * place & LIMB_MASK for place in places)
        return _ZERO + _up(len(limbs)) + limbs

    def _store(self, value: RowStep) -> Phrase:
        return _message("r> a! !", self._address(value))

    def _enter(self, routine: str, argument: int = 0) -> Phrase:
        return argument, _instruction(". jump", self._cells.entries[routine])

    def _add(self, carry: int = 0) -> Phrase:
        return (*self._enter("ripple"), carry)

    def _subtract(self, value: RowStep) -> Phrase:
        """The guard is left all ones if the difference is negative."""
        return self._load(value) + _message("r> xor", LIMB_MASK) + self._add(_CARRY)

    def _mend(self, modulus: RowStep) -> Phrase:
        """Add the modulus to a difference that is negative."""
        return _SIGN_TO_HEAD + self._load(modulus) + _message("r> and", "give") + self._add()

    def _work(self, step: RowStep, args: Sequence[RowStep]) -> Phrase:
        """What follows the loading of the first operand."""
        if step.kernel:
            return self._linkage(step, step.kernel)
        load = self._load
        match step.do:
            case Do.SPILL:
                phrase = _down(limbs_of(step.width))
                for spill_node, words in _spilled(step):
                    phrase += (f"put{spill_node}", _FIRST_SPILLED + words[0], len(words) - 1)
                return phrase
            case Do.RELOAD:
                phrase = _ZERO + _up(limbs_of(step.width))
                for spill_node, words in reversed([*_spilled(step)]):
                    phrase += (f"get{spill_node}", _FIRST_SPILLED + words[-1], len(words) - 1)
                return phrase
            case Do.RECEIVE:
                return _ZERO + _up(limbs_of(step.width))
            case Do.PASS:
                # The other row needs the highest limb first, so they leave by way of the guard.
                return _raise(LIMB_BITS * (self._limbs - limbs_of(step.width)))
            case Do.ASSIGN:
                return self._store(args[1])
            case Do.XOR | Do.AND:
                return load(args[1]) + _message(step.do.name.lower())
            case Do.MOVE:
                return _raise(step.attr) if step.attr > 0 else _lower(-step.attr, step.width)
            case Do.ADD:
                return load(args[1]) + self._add()
            case Do.SUB:
                return self._subtract(args[1])
            case Do.LESS:
                return self._subtract(args[1]) + _SIGN_TO_HEAD + _message("r>", "give")
            case Do.SELECT:
                difference = load(args[1]) + load(args[2]) + _message("over xor")
                return _TO_HEAD + difference + _message("r> and xor", "unless")
            case Do.PICK:
                # The mask changes nothing, but lets the checker see that the read stays in range.
                index = _message("r>", "give") + _message("r> and", len(args) - 2)
                address = _message("r> . +", self._address(args[1]))
                return _TO_HEAD + index + address + _message("a! @")
            case Do.ADDMOD:
                total = load(args[1]) + self._add()
                return total + self._subtract(args[2]) + self._mend(args[2])
            case Do.SUBMOD:
                return self._subtract(args[1]) + self._mend(args[2])
            case Do.MONTMUL:
                product = self._multiply(load(args[1]), load(args[2]), step.attr)
                return product + self._subtract(args[2]) + self._mend(args[2])
            case Do.PRODUCT:
                return self._multiply(load(args[1]), _ZERO, step.attr)
            case Do.GFMUL:
                return load(args[1]) + load(args[2]) + self._enter("field", step.attr - 1)
        assert step.do in (Do.COPY, Do.SEND)
        return ()

    def _multiply(self, factor: Phrase, modulus: Phrase, digits: int) -> Phrase:
        """The head learns the lowest limb of each operand. Afterwards three partial sums remain."""
        stack = _PEEK + _message("dup xor") + modulus + _PEEK + _message("dup xor dup dup")
        stack += factor + _TO_HEAD
        loop = (*self._enter("montgomery", digits - 1), "quotients", digits - 1)
        first_sum = _message("drop and") + _TO_HEAD + self._add()
        return stack + loop + first_sum + _message(">r drop r>") + self._add()


def _raise(distance: int) -> Phrase:
    limbs, bits = divmod(distance, LIMB_BITS)
    phrase = _up(limbs) + (0,) * limbs if limbs else ()
    if bits:
        phrase += _message("dup") + _message("2/ unext", LIMB_BITS - bits - 1) + _up(1) + (0,)
        phrase += _message("over") + _message("2* unext", bits - 1)
        phrase += _message("r> and xor", LIMB_MASK)
    return phrase


def _lower(distance: int, wanted_bits: int) -> Phrase:
    limbs, bits = divmod(distance, LIMB_BITS)
    phrase = _down(limbs) + _take(limbs) if limbs else ()
    if not bits:
        return phrase
    halve = _message("2/ unext", bits - 1)
    if bits + wanted_bits <= LIMB_BITS:
        return phrase + halve
    phrase += _message("dup") + _message("2* unext", LIMB_BITS - bits - 1)
    phrase += _message("r> and", LIMB_MASK) + _TO_HEAD
    return phrase + _message("over") + halve + _message("xor")
