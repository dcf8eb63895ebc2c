"""Runs machine code on Unicorn, counts its instructions, and plays the custom hardware.

A Python hook for each instruction would take minutes for one RSA block. Unicorn can stop after a
number of instructions by itself, but does not tell how many it ran. So the code runs in slices of
known length, and returns to a loop that counts how much of the last slice was left.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

import unicorn
from unicorn import riscv_const as rv

from dfc.backends.cpu.buffers import arguments
from dfc.backends.cpu.c.names import Names, size_of
from dfc.backends.cpu.cross import ORIGIN, Binary
from dfc.backends.cpu.hardware.circuits import compute
from dfc.backends.cpu.hardware.encoding import decode
from dfc.backends.cpu.program import CpuProgram
from dfc.plugin import Session, SimulationError

_PAGE = 0x1000
_IDLE = 0x1000  # where a function returns to
_IDLE_CODE = bytes.fromhex("8502fdbf")  # c.addi t0, 1; c.j back
_IDLE_START = bytes.fromhex("8142")  # c.li t0, 0
_STACK_TOP, _STACK_BYTES = 0x4000_0000, 1 << 24
_NOISY_STACK_BYTES = 1 << 14
_BUFFERS = 0x5000_0000
_REGISTER_ARGUMENTS = 8
_ILLEGAL_INSTRUCTION = 2
_FIRST_SLICE, _LONGEST_SLICE = 1 << 11, 1 << 20
_MOST_INSTRUCTIONS = 1 << 32


class Count(NamedTuple):
    """Of one call of a function, from its first instruction to its return."""

    instructions: int  # custom ones included
    hardware_calls: int
    hardware_cycles: int

    @property
    def model_cycles(self) -> int:
        return self.instructions - self.hardware_calls + self.hardware_cycles


class Core:
    """Its registers, its stack and its buffers start as noise."""

    def __init__(self, program: CpuProgram, binary: Binary, context_bytes: int, seed: int) -> None:
        self._circuits, self._names, self._binary = program.circuits, Names(program), binary
        self._noise = noise = Random(seed)
        self._calls = self._cycles = 0
        self._fault: str | None = None
        self.engine = engine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        for address, data in ((_IDLE, _IDLE_START + _IDLE_CODE), (ORIGIN, binary.data)):
            engine.mem_map(address, _pages(len(data)), unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
            engine.mem_write(address, data)
        writable = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        engine.mem_map(_STACK_TOP - _STACK_BYTES, _STACK_BYTES, writable)
        engine.mem_write(_STACK_TOP - _NOISY_STACK_BYTES, noise.randbytes(_NOISY_STACK_BYTES))

        # Each buffer ends at a page that is not there, so that running past its end is a fault.
        buffers = (*self._names.inputs.values(), self._names.result)
        sizes = {"context": context_bytes} | {b.parameter: size_of(b.port) for b in buffers}
        self._addresses: dict[str, int] = {}
        start = _BUFFERS
        for name, size in sizes.items():
            engine.mem_map(start, _pages(size), writable)
            self._addresses[name] = start + _pages(size) - size
            engine.mem_write(self._addresses[name], noise.randbytes(size))
            start += _pages(size) + _PAGE
        engine.hook_add(unicorn.UC_HOOK_INTR, self._trap)

    def run(self, session: Session) -> tuple[list[int], list[Count]]:
        """Each block's result, and the counts of the session and of each block."""
        names, results = self._names, []
        counts = [self._call(arguments(names, session.once, once=True), once=True)]
        for block in session.blocks:
            counts.append(self._call(arguments(names, block, once=False), once=False))
            results.append(self._result())
        return results, counts

    def run_on(self, blocks: Iterable[Mapping[str, int]]) -> Iterator[int]:
        """Further blocks of the latest session, without fresh noise in every register: that takes
        far longer than a short block does."""
        for block in blocks:
            self._pass(arguments(self._names, block, once=False), once=False)
            self._execute(self._binary.entry(once=False))
            yield self._result()

    def _result(self) -> int:
        size = size_of(self._names.result.port)
        return int.from_bytes(self.engine.mem_read(self._addresses["result"], size))

    def _call(self, inputs: Sequence[bytes], *, once: bool) -> Count:
        for number in range(1, 32):
            self.engine.reg_write(rv.UC_RISCV_REG_X0 + number, self._noise.getrandbits(32))
        self._pass(inputs, once=once)
        self._calls = self._cycles = 0
        instructions = self._execute(self._binary.entry(once=once))
        return Count(instructions, self._calls, self._cycles)

    def _pass(self, inputs: Sequence[bytes], *, once: bool) -> None:
        """Set up a call of the session function or of the block function."""
        engine = self.engine
        places = [self._addresses[b.parameter] for b in self._names.inputs_of(once=once).values()]
        for place, data in zip(places, inputs, strict=True):
            engine.mem_write(place, data)
        pointers = [self._addresses["context"], *places, *[self._addresses["result"]] * (not once)]
        for number, pointer in enumerate(pointers[:_REGISTER_ARGUMENTS]):
            engine.reg_write(rv.UC_RISCV_REG_A0 + number, pointer)
        spilled = b"".join(each.to_bytes(4, "little") for each in pointers[_REGISTER_ARGUMENTS:])
        stack = _STACK_TOP - len(spilled) & ~15
        if spilled:
            engine.mem_write(stack, spilled)
        engine.reg_write(rv.UC_RISCV_REG_SP, stack)
        engine.reg_write(rv.UC_RISCV_REG_RA, _IDLE)

    def _execute(self, pc: int) -> int:
        done, length = 0, _FIRST_SLICE
        while not _IDLE <= pc < _IDLE + _PAGE:
            if done > _MOST_INSTRUCTIONS:
                raise SimulationError(f"the code has not returned after {done:,} instructions")
            try:
                self.engine.emu_start(pc, 0, count=length)
            except unicorn.UcError as error:
                self._fault = str(error)
            pc = self.engine.reg_read(rv.UC_RISCV_REG_PC)
            if self._fault or not pc:
                raise SimulationError(f"near the address {pc:#x}: {self._fault or 'a wild jump'}")
            done, length = done + length, min(2 * length, _LONGEST_SLICE)
        if pc == _IDLE:
            return done
        # The clearing, and two instructions a turn, less the jump if that is yet to come.
        turns: int = self.engine.reg_read(rv.UC_RISCV_REG_T0)
        return done - (1 + 2 * turns - (pc == _IDLE + 4))

    def _trap(self, engine: unicorn.Uc, cause: int, _: object) -> None:
        try:
            # Unicorn has already stepped past the instruction, and goes on from there.
            word = int.from_bytes(
                engine.mem_read(engine.reg_read(rv.UC_RISCV_REG_PC) - 4, 4), "little"
            )
            self._play(word if cause == _ILLEGAL_INSTRUCTION else 0)
        except (unicorn.UcError, LookupError, TypeError, ValueError) as error:
            self._fault = str(error)
            engine.emu_stop()

    def _play(self, word: int) -> None:
        engine, custom = self.engine, decode(word)
        if custom is None or custom.circuit >= len(self._circuits):
            raise ValueError("an instruction that the machine does not have")
        circuit = self._circuits[custom.circuit]
        a, b = (engine.reg_read(rv.UC_RISCV_REG_X0 + n) if n else 0 for n in custom[-2:])
        if custom.is_instruction:
            results, cycles = compute(self._circuits, custom.circuit, b << 32 | a)
            if custom.rd:
                engine.reg_write(rv.UC_RISCV_REG_X0 + custom.rd, results)
        else:
            operands = int.from_bytes(engine.mem_read(a, 4 * circuit.operand_limbs), "little")
            results, cycles = compute(self._circuits, custom.circuit, operands)
            engine.mem_write(b, results.to_bytes(4 * circuit.result_limbs, "little"))
        self._calls += 1
        self._cycles += circuit.start_cycles + cycles


def _pages(size: int) -> int:
    return max(-(-size // _PAGE), 1) * _PAGE
