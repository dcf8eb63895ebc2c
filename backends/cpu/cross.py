"""Builds the C for RV32IMC, with the clang and the linker inside the package `ziglang`.

They are called directly. `zig cc` would first fill a cache with libraries that nothing here needs.
"""

import struct
from dataclasses import dataclass
from importlib.resources import files

from dfc.backends.cpu.c.source import Code
from dfc.backends.cpu.extras import REMEDY, require
from dfc.backends.cpu.tools import OUTPUT, build

ORIGIN = 0x10000  # as in rv32.ld

_HEAD = struct.Struct("<3I")
_FLAGS = (
    *("--target=riscv32-unknown-elf", "-march=rv32imc", "-mabi=ilp32", "-std=c99", "-O2"),
    *("-ffreestanding", "-ffunction-sections", "-nostdinc"),
)


@dataclass(frozen=True, slots=True)
class Binary:
    data: bytes

    def __post_init__(self) -> None:
        if len(self.data) < _HEAD.size or not all(
            ORIGIN + _HEAD.size <= address <= ORIGIN + len(self.data) + 4 for address in self._head
        ):
            raise ValueError("its machine code does not start with three addresses inside it")

    @property
    def _head(self) -> tuple[int, ...]:
        return _HEAD.unpack_from(self.data)

    def entry(self, *, once: bool) -> int:
        return self._head[0 if once else 1]

    @property
    def code_bytes(self) -> int:
        return min(self._head[2] - ORIGIN, len(self.data)) - _HEAD.size

    @property
    def table_bytes(self) -> int:
        return len(self.data) - _HEAD.size - self.code_bytes


def build_for_rv32(code: Code) -> Binary:
    home, prefix = require("ziglang"), code.names.prefix
    sources = {
        n: files("dfc.backends.cpu").joinpath(n).read_text("utf-8")
        for n in ("rv32.ld", "rv32_support.c")
    }
    zig, headers = str(home / "zig"), str(home / "lib" / "include")
    commands = [
        [zig, "clang", *_FLAGS, "-isystem", headers, "-c", f"{name}.c", "-o", f"{name}.o"]
        for name in ("cipher", "rv32_support")
    ]
    commands.append(
        [
            *(zig, "ld.lld", "-T", "rv32.ld", "--gc-sections", "--oformat=binary", "-o", OUTPUT),
            *(f"--defsym={name.upper()}={prefix}_{name}" for name in ("session", "block")),
            *(f"--entry={prefix}_block", "cipher.o", "rv32_support.o"),
        ]
    )
    return Binary(build({**sources, "cipher.c": code.source()}, commands, REMEDY))
