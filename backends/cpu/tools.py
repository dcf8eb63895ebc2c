"""Runs a compiler or a linker in a folder of its own."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from dfc.plugin import CompileError, UsageError

OUTPUT = "program"

_SHOWN_LINES = 12


def build(sources: Mapping[str, str], commands: Sequence[Sequence[str]], remedy: str) -> bytes:
    """Run the commands beside the sources, and give the file `OUTPUT` that they make. `remedy` is
    the hint for a tool that does not start."""
    with TemporaryDirectory(prefix="dfc-cpu-") as folder:
        for name, text in sources.items():
            Path(folder, name).write_text(text, "utf-8")
        for command in commands:
            try:
                done = subprocess.run(
                    command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
                )
            except OSError as error:
                raise UsageError(
                    f"cannot run {command[0]}: {error.strerror}", hint=remedy
                ) from None
            if done.returncode:
                raise CompileError(f"{Path(command[0]).name} failed{diagnosis(done.stderr)}")
        if not Path(folder, OUTPUT).is_file():
            raise UsageError(f"{commands[-1][0]} made no program", hint=remedy)
        return Path(folder, OUTPUT).read_bytes()


def diagnosis(stderr: bytes) -> str:
    """What a tool said, without the source lines that it quotes: those may hold a fixed key."""
    lines = stderr.decode(errors="replace").splitlines()
    return "".join(f"\n  {line}" for line in [n for n in lines if "|" not in n][:_SHOWN_LINES])
