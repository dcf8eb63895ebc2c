"""The options of `c` and `rv32`."""

from dataclasses import dataclass

from dfc.backends.cpu.c.names import LONGEST, PREFIX
from dfc.backends.cpu.hardware.machine import BUNDLED, Machine, read_machine
from dfc.plugin import FileOption, Option, Options, UsageError

UNROLL, TABLE_BYTES = 2000, 8192

OPTIONS = (
    Option("prefix", "NAME", "Starts each name in the C; by default FILE_CIPHER."),
    Option("unroll", "N", f"Keep loops past this many operations; by default {UNROLL}."),
    Option("table_bytes", "N", f"Room for tables that save work; by default {TABLE_BYTES}."),
)
MACHINE = FileOption(
    "machine",
    "FILE",
    f"Names layers in hardware: a TOML file, {' or '.join(BUNDLED)}.",
    bundled=BUNDLED,
)


@dataclass(frozen=True, slots=True)
class Settings:
    prefix: str | None
    unroll: int  # operations
    table_bytes: int  # that rewrites may add
    machine: Machine


def settings_of(options: Options) -> Settings:
    prefix, file = options.text("prefix"), options.file("machine")
    if prefix is not None and (len(prefix) > LONGEST or not PREFIX.fullmatch(prefix)):
        raise UsageError(
            f"--prefix must be a name of up to {LONGEST} characters that starts with a letter",
            hint="use letters and digits, with single underscores between them",
        )
    unroll = options.number("unroll", 0, 100_000)
    table_bytes = options.number("table_bytes", 0, 1 << 20)
    return Settings(
        prefix,
        UNROLL if unroll is None else unroll,
        TABLE_BYTES if table_bytes is None else table_bytes,
        read_machine(file) if file else {},
    )
