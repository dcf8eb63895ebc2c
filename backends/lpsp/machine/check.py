"""Proves that a program ends, with one result, under every arbitration.

A command *precedes* another if it is sure to fire first. Only two things make that sure, with
whatever follows from them:

- data: a sender precedes the command that takes its result;
- issue: when a command is issued, the previous command of its entry has fired. That one therefore
  precedes this command and all that are issued later.

The order in which commands are issued, or in which an FU picks them, proves nothing else. The k-th
sender to a slot, in issue order, feeds its k-th taker. A program is accepted if:

1. Issue never stalls for good: a command's senders, and theirs, are issued before the next command
   of its entry. At the end every command has fired and every slot is empty.
2. No operand overtakes another. For each sender S to a slot, with P the previous sender to it and
   T the command that took P's operand, either
   a. T precedes S, or is S, so that the slot is empty; or
   b. P precedes S on the same FU, and T and all that it needs are issued no later than S and all
      that S needs. S may then have to wait for the slot, and blocks its FU while it does.
3. Waiting cannot deadlock. A sender under 2b *needs* the FU of every command that is T or precedes
   T, and does not precede S. No sender needs its own FU, and no senders that can wait at the same
   time need each other's FUs in a ring. A program that keeps to 2a has nothing to show here.
4. Of two accesses to one word of the block memory, or to the polynomial register, of which at
   least one writes, one precedes the other. Two accesses are known to touch different words only
   if their addresses are: constants; stepped from constants by ADD or SUB in counted loops, also
   by way of a word at a constant address; or in ranges that sizes, masks, shifts and offsets bound.

The session and the block are judged apart, since the host waits for each to end.

A long loop is followed until two turns leave the buffers alike. How the values moved between
those turns is a guess at all later ones, which one more turn, with its number left open, proves
by induction. A value that belies the guess is widened, and that turn is run again.

A subroutine is first judged with nothing known of the block memory. What it then does depends only
on the buffers that it starts from, so it is followed once for each state of those, however often it
is called. If that leaves an address unproven, the check starts anew and follows every call.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from dfc.backends.lpsp.machine import ranges
from dfc.backends.lpsp.machine.contents import Contents, Known
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.isa import WORD_BITS, Command, issued_commands
from dfc.backends.lpsp.machine.precedence import (
    BrokenRuleError,
    Precedence,
    Snapshot,
    UnprovenAddressError,
)
from dfc.backends.lpsp.machine.ranges import Range, anything, exactly, stepping
from dfc.backends.lpsp.machine.rules import form_faults
from dfc.backends.lpsp.machine.store import Control, lay_out, starts_of

# Budgets, in commands followed.
_MOST_WORK = 2_000_000
_MOST_UNROLLED = 300_000
_CALL_WORK = 10  # of a call that need not be followed
# Induction costs about this many turns.
_SHORT_LOOP = 5


class _OverBudgetError(Exception):
    pass


class _Summary(NamedTuple):
    """What a call leaves behind."""

    buffers: Snapshot
    known: Known
    written: set[Range]


def check(image: Image) -> tuple[list[str], list[str]]:
    """The rules that the image breaks, and what could not be decided of it."""
    if faults := list(form_faults(image)):
        return faults, []
    try:
        return _check(image, summarise=bool(image.subroutines))
    except UnprovenAddressError:
        return _check(image, summarise=False)


def _check(image: Image, summarise: bool) -> tuple[list[str], list[str]]:
    faults: list[str] = []
    inputs = {field.address for field in image.inputs}
    constants = {address: word for address, word in image.memory.items() if address not in inputs}
    while True:
        undecided: list[str] = []
        written: set[Range] = set()
        for program, name in enumerate(("session", "block")):
            try:
                written |= _prove(image, program, constants, summarise)
            except BrokenRuleError as error:
                if summarise and isinstance(error, UnprovenAddressError):
                    raise
                faults.append(f"in the {name}: {error}")
            except _OverBudgetError:
                undecided.append(f"the {name} nests too many long loops and calls to be checked")
        kept = dict(constants)
        for low, high, _ in written:
            for address in range(low, min(high + 1, image.machine.memory_words)):
                kept.pop(address, None)
        if faults or len(kept) == len(constants):
            return faults, undecided
        constants = kept


def _prove(image: Image, program: int, constants: Mapping[int, int], summarise: bool) -> set[Range]:
    """Returns the addresses that the program may write."""
    try:
        return _Walk(image, constants, unroll=False, summarise=summarise).prove(program)
    except UnprovenAddressError:
        length = issued_commands(image.routines[program], image.subroutines)
        if summarise or length > _MOST_UNROLLED:
            raise
        return _Walk(image, constants, unroll=True, summarise=False).prove(program)


class _Walk:
    def __init__(
        self, image: Image, constants: Mapping[int, int], unroll: bool, summarise: bool
    ) -> None:
        self.words = lay_out(image.routines)
        self.starts = starts_of(image.routines)
        self.unroll = unroll
        self.summarise = summarise
        self.calls = 0
        self.summaries: dict[Hashable, _Summary] = {}
        self.contents = Contents(image, constants)
        self.precedence = Precedence(image.machine, self.words, self.contents)

    def prove(self, program: int) -> set[Range]:
        self.body(self.starts[program])
        self.precedence.finish()
        return self.contents.written

    def body(self, address: int) -> int:
        """Follow a routine or one turn of a loop, and return the address of its last word."""
        if self.precedence.issued + _CALL_WORK * self.calls > _MOST_WORK:
            raise _OverBudgetError
        while True:
            word = self.words[address]
            if isinstance(word, Command):
                self.precedence.issue(address, word)
            elif word.control is Control.LOOP:
                address = self.loop(address + 1, word.argument)
            elif word.control is Control.CALL:
                self.call(word.argument)
            else:
                return address
            address += 1

    def call(self, start: int) -> None:
        if not self.summarise:
            self.body(start)
            return
        contents = self.contents
        known, turns, written = contents.known, contents.turns, contents.written
        passed = {key: v.bounds(turns) for key, v in known.items() if not isinstance(key, int)}
        entry = (start, self.precedence.shape(), frozenset(passed.items()))
        if summary := self.summaries.get(entry):
            self.precedence.restore(summary.buffers)
            self.calls += 1
        else:
            contents.known, contents.turns, contents.written = passed, [], set()
            self.body(start)
            summary = _Summary(self.precedence.snapshot(), contents.known, contents.written)
            self.summaries[entry] = summary
        # The caller still knows the words that the call cannot have written.
        contents.known = {key: value for key, value in known.items() if isinstance(key, int)}
        for address in summary.written:
            contents.forget(address)
        contents.known.update(summary.known)
        contents.turns, contents.written = turns, written | summary.written

    def loop(self, start: int, count: int) -> int:
        end = self.body(start)
        left = count - 1
        shape: Hashable = None
        before: Known = {}
        while left:
            if count > _SHORT_LOOP and left > 2 and not self.unroll:
                last_shape, shape = shape, self.precedence.shape()
                if shape == last_shape and before == self.contents.known:
                    break
                if shape == last_shape:
                    # The last turn is followed as it is, since there a counter may well wrap.
                    self.induce(start, left - 1, before)
                    left = 1
                before = dict(self.contents.known)
            self.body(start)
            left -= 1
        return end

    def induce(self, start: int, count: int, before: Known) -> None:
        """Follow `count` turns at once. `before` is what was known one turn ago."""
        contents, turns = self.contents, self.contents.turns
        depth = len(turns)
        turns.append(count)
        guess = {
            key: self.guess(before[key], now, depth)
            for key, now in contents.known.items()
            if key in before
        }
        first = contents.known
        doubted: set[Hashable] = set()
        while True:
            contents.known = dict(guess)
            self.body(start)
            proven = True
            for key, value in guess.items():
                found = contents.known.get(key, anything())
                if not ranges.within(found, value.plus(exactly(value.step_at(depth))), turns):
                    wider = ranges.hull(value if key in doubted else first[key], found, turns)
                    wider = wider.bounds(turns).cut(WORD_BITS, turns)
                    guess[key] = ranges.widened(wider, turns) if key in doubted else wider
                    doubted.add(key)
                    proven = False
            if proven:
                break
        turns.pop()
        for key, value in contents.known.items():
            step = value.step_at(depth)
            contents.known[key] = value.plus(stepping(-step, depth)).plus(
                exactly(step * (count - 1))
            )

    def guess(self, before: Range, now: Range, depth: int) -> Range:
        step = now.low - before.low
        if before.plus(exactly(step)) == now:
            return now.plus(stepping(step, depth))
        return ranges.widened(now, self.contents.turns)
