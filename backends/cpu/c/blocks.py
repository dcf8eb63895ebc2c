"""One block's steps as C: its arithmetic, its storage, and its words to and from byte buffers."""

from collections.abc import Sequence
from dataclasses import dataclass

from dfc.backends.cpu.c.arithmetic import Arithmetic, scaled
from dfc.backends.cpu.c.body import ALL, Body, Node, Role
from dfc.backends.cpu.c.names import Names, plain
from dfc.backends.cpu.c.storage import Storage, cell_of, changed_by
from dfc.backends.cpu.c.tables import Tables
from dfc.backends.cpu.c.words import FEW_LIMBS, Word, Words, bits_of, word_of
from dfc.backends.cpu.program import LIMB, Circuit, CpuProgram, CpuStep, Extra, bytes_in, limbs_in
from dfc.plugin import Access, Port

_LAST = (Access.WRITE, Access.SEND)


@dataclass(frozen=True, slots=True)
class Setting:
    """What all blocks of a file share."""

    program: CpuProgram
    names: Names
    storage: Storage
    tables: Tables
    result: str  # where the result's bytes go


def circuit_name(number: int, circuit: Circuit) -> str:
    return f"hardware{number}_{plain(circuit.layer)}"


def lower_block(setting: Setting, number: int, *, is_inline: bool) -> Body:
    """A block that is not inline is a function, and finds the inputs through `w`."""
    return _Lowering(setting, number, is_inline).run()


class _Lowering:
    def __init__(self, setting: Setting, number: int, is_inline: bool) -> None:
        self._setting = setting
        self._storage = setting.storage
        self._steps = setting.program.blocks[number]
        self._changed = changed_by(self._steps)
        self._is_inline = is_inline
        self._body = Body()
        self._words = Words(self._body)
        self._counter = f"w->run{number}"
        self._run: Node | None = None

    def run(self) -> Body:
        body, arithmetic = self._body, Arithmetic(self._words, self._setting.tables)
        values: list[Word] = []
        for step in self._steps:
            body.layer = plain(step.layer)
            args = [values[arg] for arg in step.args]
            word = Word(())
            match step.kind:
                case Access.READ | Access.LOAD:
                    word = self._read(step, args)
                case Access.STORE:
                    self._write(step, args)
                case Access.RECEIVE:
                    word = self._receive(step)
                case Extra.KEEP:
                    self._put(
                        "context->kept", self._by_run(step.attr), 1, args[0].cut(0, step.width)
                    )
                case Extra.KEPT:
                    word = self._kept(step, args)
                case Extra.CALL:
                    word = self._call(step.attr, args[0]).cut(0, step.width)
                case kind if kind not in _LAST:
                    word = arithmetic.compute(step, args)
            values.append(word)
        # Variables change when the block ends, and the result may overwrite an input.
        body.layer = ""
        for step in self._steps:
            if step.kind is Access.WRITE:
                self._write(step, [values[step.args[0]]])
            elif step.kind is Access.SEND:
                self._send(step, values[step.args[0]].cut(0, step.width))
        if self._run:
            body.effect(f"{self._counter}++;")
        return body

    def _by_run(self, numbers: Sequence[int]) -> Node:
        """A number that depends on how often the block has run."""
        body = self._body
        if len(set(numbers)) <= 1:
            return body.number(numbers[0] if numbers else 0)
        self._run = self._run or body.add(Role.VALUE, self._counter, fleeting=True)
        first, stride = numbers[0], numbers[1] - numbers[0]
        if any(number != first + run * stride for run, number in enumerate(numbers)):
            return self._setting.tables.read(body, tuple(numbers), self._run)
        way = self._run
        if abs(stride) > 1:
            way = body.infix(body.number(abs(stride)), "*", way)
        return body.infix(body.number(first), "+" if stride > 0 else "-", way) if first else way

    def _at(self, index: Node, limbs: int, limb: int) -> tuple[str, list[Node]]:
        """The form of a subscript, and its operand."""
        if index.number is not None:
            return str(limbs * index.number + limb), []
        return scaled("{0}", limbs, limb), [index]

    def _address(self, cell: str, args: Sequence[Word]) -> Node:
        if cell[0] == "v":
            return self._body.number(0)
        return self._words.limb(args[0].cut(0, self._storage.address_bits[cell]))

    def _kept(self, step: CpuStep, args: Sequence[Word]) -> Word:
        body, count = self._body, limbs_in(step.width)
        if not args:
            return self._words.elements(body.add(Role.NAME, "context->kept"), step.width, step.attr)
        index = self._words.limb(args[0].cut(0, self._steps[step.args[0]].width))
        forms = (f"context->kept[{scaled('{0}', count, step.attr + n)}]" for n in range(count))
        return word_of([body.add(Role.VALUE, form, index) for form in forms], step.width)

    def _read(self, step: CpuStep, args: Sequence[Word]) -> Word:
        cell, body, words = cell_of(step) or "", self._body, self._words
        place, width = self._storage.place(cell), self._storage.widths[cell]
        count, fleeting = limbs_in(width), cell in self._changed
        address = self._address(cell, args)
        if self._storage.is_scalar(cell):
            role, ones = Role.VALUE if fleeting else Role.NAME, ALL >> LIMB - width
            return word_of([body.add(role, place, ones=ones, fleeting=fleeting)], step.width)
        if not fleeting and address.number is not None:
            word = words.elements(body.add(Role.NAME, place), width, count * address.number)
        elif count > FEW_LIMBS:
            at, index = self._at(address, count, 0)
            line = f"copy({{it}}, &{place}[{at}], {count});"
            word = words.filled(width, line, *index, fleeting=fleeting)
        else:
            limbs = []
            for limb in range(count):
                at, index = self._at(address, count, limb)
                ones = ALL >> max(LIMB * (limb + 1) - width, 0)
                form = f"{place}[{at}]"
                limbs.append(body.add(Role.VALUE, form, *index, ones=ones, fleeting=fleeting))
            word = word_of(limbs, width)
        return word.cut(0, step.width)

    def _write(self, step: CpuStep, args: Sequence[Word]) -> None:
        cell = cell_of(step) or ""
        place, word = self._storage.place(cell), args[-1].cut(0, self._storage.widths[cell])
        if self._storage.is_scalar(cell):
            self._body.effect(f"{place} = {{0}};", self._words.limb(word))
        else:
            self._put(place, self._address(cell, args), limbs_in(len(word)), word)

    def _put(self, place: str, address: Node, scale: int, word: Word) -> None:
        limbs = self._words.limbs(word)
        if len(limbs) > FEW_LIMBS and (home := self._words.home(limbs)):
            at, index = self._at(address, scale, 0)
            form = f"copy(&{place}[{at}], {{{len(index)}}}, {len(limbs)});"
            self._body.effect(form, *index, home, cost=len(limbs))
            return
        for number, limb in enumerate(limbs):
            at, index = self._at(address, scale, number)
            self._body.effect(f"{place}[{at}] = {{{len(index)}}};", *index, limb)

    def _first_byte(self, words: Sequence[tuple[Port, int]], width: int) -> Node:
        ends = ((word + 1) * port.stride // 8 for port, word in words)
        return self._by_run([end - bytes_in(width) for end in ends])

    def _receive(self, step: CpuStep) -> Word:
        inputs, size = self._setting.names.inputs, bytes_in(step.width)
        first = self._first_byte([(inputs[n].port, word) for n, word in step.attr], step.width)
        port = self._by_run([number for number, _ in step.attr])

        def byte(number: int) -> tuple[str, list[Node]]:
            at, index = self._at(first, 1, number)
            if port.number is None:
                return f"w->in[{{{len(index)}}}][{at}]", [*index, port]
            buffer = inputs[port.number].parameter if self._is_inline else f"w->in[{port.number}]"
            return f"{buffer}[{at}]", index

        if limbs_in(step.width) > FEW_LIMBS:
            form, nodes = byte(0)
            line = f"load({{it}}, &{form}, {size});"
            return self._words.filled(step.width, line, *nodes, fleeting=True)
        loads = [
            self._body.add(Role.VALUE, f"(uint32_t){form}", *nodes, ones=0xFF, fleeting=True)
            for form, nodes in map(byte, range(size))
        ]
        bits = (bit for load in reversed(loads) for bit in bits_of(load)[:8])
        return Word(tuple(bits)).cut(0, step.width)

    def _send(self, step: CpuStep, word: Word) -> None:
        body, port, size = self._body, self._setting.names.result.port, bytes_in(step.width)
        first = self._first_byte([(port, each) for each in step.attr], step.width)
        if limbs_in(step.width) > FEW_LIMBS:
            at, index = self._at(first, 1, 0)
            form = f"store(&{self._setting.result}[{at}], {{{len(index)}}}, {size});"
            body.effect(form, *index, self._words.array(word), cost=size)
            return
        for number in range(size):
            at, index = self._at(first, 1, number)
            byte = self._words.limb(word.cut(8 * (size - 1 - number), 8))
            body.effect(f"{self._setting.result}[{at}] = (uint8_t){{{len(index)}}};", *index, byte)

    def _call(self, number: int, operands: Word) -> Word:
        circuit = self._setting.program.circuits[number]
        name, width = circuit_name(number, circuit), circuit.steps[-1].width
        if circuit.is_instruction:
            registers = (self._words.limb(operands.cut(at, LIMB)) for at in (0, LIMB))
            ones = ALL >> max(LIMB - width, 0)
            return word_of([self._body.call(name, *registers, ones=ones, cost=1)], width)
        return self._words.result_of(width, name, operands.cut(0, circuit.steps[0].width))
