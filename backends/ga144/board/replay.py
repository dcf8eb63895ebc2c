"""Reads a boot stream back into the nodes that it loads, whichever tool made it.

It follows the words as the nodes would execute them from their ports, and stops each node where
its own program begins. It shares no code with the writer of streams.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import islice

from dfc.backends.ga144.board import wire
from dfc.backends.ga144.board.header import check_header
from dfc.backends.ga144.machine import chip
from dfc.backends.ga144.machine.chip import SERIAL_NODE, neighbours, port_towards
from dfc.backends.ga144.machine.image import Node
from dfc.backends.ga144.machine.isa import ADDRESS_MASK, IO_BIT, P_MASK, Op, decode, increment
from dfc.compiler.errors import ImageError

_RAM_END = 2 * chip.RAM_WORDS
_CALL_WARM = ((Op.CALL,), wire.WARM)
# Ops for one node: several times what it takes to relay the words of a full chip.
_BUDGET = 200_000


def read_stream(data: bytes, file_name: str) -> dict[int, Node]:
    """Nodes that only relay the stream are left out."""
    try:
        check_header(data)
        loaded = _Chip().boot(iter(wire.to_words(data)))
    except ValueError as error:
        raise ImageError(
            f"{file_name} is damaged, or is no boot stream for node 708: {error}",
            hint="copy the file again, or make a new one with `dfc compile`",
        ) from None
    return {number: node for number, node in loaded.items() if not _is_idle(node)}


def _is_idle(node: Node) -> bool:
    if not node.ram:
        return node.p in (wire.WARM, wire.COLD)
    return node.p == 0 and [*map(decode, node.ram)] == [_CALL_WARM]


def state_after(number: int, boot_code: Iterable[int]) -> Node:
    """The registers and stacks that a node is left with. Raises `ValueError`."""
    loader = _Loader(number, None)
    for word in boot_code:
        loader.take(word)
    return loader.node()


class _Chip:
    def __init__(self) -> None:
        self.loaders: dict[int, _Loader] = {}

    def loader(self, number: int) -> "_Loader":
        if number not in self.loaders:
            self.loaders[number] = _Loader(number, self)
        return self.loaders[number]

    def boot(self, words: Iterator[int]) -> dict[int, Node]:
        serial = self.loader(SERIAL_NODE)
        completion = wire.READ_FRAME
        while completion == wire.READ_FRAME:
            completion, address, count = _next(words, 3)
            for word in _next(words, count):
                serial.store(address, word)
                address = increment(address)
        if next(words, None) is not None:
            raise ValueError("words follow its last frame")

        serial.p = completion & P_MASK
        while (other := self.loaders.get(serial.beyond(serial.p))) and other.sent_back:
            serial.p = None
            while other.sent_back:
                serial.take(other.sent_back.pop(0))
        if waiting := [n for n, loader in self.loaders.items() if loader.p is None]:
            raise ValueError(f"it never starts node {waiting[0]:03}")
        return {number: loader.node() for number, loader in sorted(self.loaders.items())}


def _next(words: Iterator[int], count: int) -> list[int]:
    taken = list(islice(words, count))
    if len(taken) < count:
        raise ValueError("it is cut short")
    return taken


class _Loader:
    """A node that executes from a port. Its stacks hold only what the stream has put there."""

    def __init__(self, number: int, within: _Chip | None) -> None:
        self.number = number
        self.within = within
        self.ram: dict[int, int] = {}
        self.stack: list[int] = []
        self.rstack: list[int] = []
        self.p: int | None = None
        self.a: int | None = None
        self.b: int | None = None
        self.io: int | None = None
        self.a_is_spent = self.is_relaying = False
        self.sent_back: list[int] = []
        self.budget = _BUDGET
        self.ports = {port_towards(number, other): other for other in neighbours(number)}
        self.running = self._execute()
        next(self.running)

    def node(self) -> Node:
        return Node(
            tuple(self.ram.get(i, 0) for i in range(max(self.ram, default=-1) + 1)),
            self.p or 0,
            None if self.a_is_spent else self.a,
            self.b,
            tuple(self.stack[-chip.STACK_DEPTH :]),
            tuple(self.rstack[-chip.RETURN_DEPTH :]),
            io=self.io,
            role="loaded",
        )

    def beyond(self, address: int | None) -> int:
        return self.ports.get((address or 0) & ADDRESS_MASK, -1)

    def take(self, word: int) -> None:
        if self.p is not None:
            raise ValueError(f"node {self.number:03} is sent a word after it has started")
        if self.is_relaying:
            raise ValueError(f"node {self.number:03} is sent a word while it is writing one")
        self.running.send(word)

    def store(self, address: int | None, word: int) -> None:
        if address is not None and address & ADDRESS_MASK < _RAM_END:
            self.ram[address % chip.RAM_WORDS] = word
        elif address == chip.IO_REGISTER:
            self.io = word
        elif self.within and chip.is_node(other := self.beyond(address)):
            self.is_relaying = True
            self.within.loader(other).take(word)
            self.is_relaying = False
        else:
            raise ValueError(f"node {self.number:03} stores a word where it cannot be followed")

    def _pop(self, stack: list[int]) -> int:
        if not stack:
            raise ValueError(f"node {self.number:03} takes a word from an empty stack")
        return stack.pop()

    def _execute(self) -> Generator[None, int, None]:
        while True:
            ops, field = decode((yield))
            slot = 0
            while slot < len(ops):
                op = ops[slot]
                slot += 1
                self.budget -= 1
                if self.budget < 0:
                    raise ValueError(f"node {self.number:03} runs on and on")
                if op == Op.FETCH_P:
                    self.stack.append((yield))
                elif op == Op.UNEXT:
                    if count := self._pop(self.rstack):
                        self.rstack.append(count - 1)
                        slot = 0
                elif ops[slot - 1 : slot + 2] == (Op.DUP, Op.DUP, Op.XOR):
                    self.stack.append(0)
                    slot += 2
                elif op != Op.NOP:
                    self._do(op, field if slot == 1 else None)

    def _do(self, op: Op, target: int | None) -> None:
        match op:
            case Op.STORE | Op.STORE_PLUS:
                self.store(self.a, self._pop(self.stack))
                self.a_is_spent = True
                if op == Op.STORE_PLUS:
                    self.a = increment(self.a or 0)
            case Op.STORE_B:
                self.store(chip.IO_REGISTER if self.b is None else self.b, self._pop(self.stack))
            case Op.STORE_P:
                self.sent_back.append(self._pop(self.stack))
            case Op.SET_A:
                self.a, self.a_is_spent = self._pop(self.stack), False
            case Op.SET_B:
                self.b = self._pop(self.stack) & ADDRESS_MASK
            case Op.TO_RETURN:
                self.rstack.append(self._pop(self.stack))
            case Op.DUP:
                self.stack += [self._pop(self.stack)] * 2
            case Op.DROP:
                self._pop(self.stack)
            case Op.RETURN:
                # With nothing of the stream's on the stack, this only undoes the focus.
                self.p = self.rstack.pop() & P_MASK if self.rstack else None
            case Op.CALL if target is not None and target & IO_BIT:
                pass
            case Op.JUMP | Op.CALL if target is not None:
                self.p = target
            case _:
                raise ValueError(f"node {self.number:03} runs `{op.mnemonic}` while it is loaded")
