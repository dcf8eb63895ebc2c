"""Builds the C with the system's compiler, and runs it in a process of its own."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from dfc.plugin import Session, SimulationError, UsageError

from dfc_cpu.buffers import arguments
from dfc_cpu.c.names import Buffer, size_of
from dfc_cpu.c.source import Code
from dfc_cpu.tools import OUTPUT, build, diagnosis

# Reads a letter, S for a session or B for a block, and then that function's inputs. The context
# and the result start as noise, so that code which leaves a part of them unset is caught.
_MAIN = """\
#include <stdio.h>
#include <string.h>

#include "cipher.h"

int main(void)
{{
    static {context} context;
    static uint8_t {buffers};
    const int noise = getchar();
    memset(&context, noise, sizeof context);
    for (int letter; (letter = getchar()) != EOF;) {{
        if (letter == 'S') {{
            {session}
        }} else {{
            memset(result, noise, sizeof result);
            {block}
            if (fwrite(result, 1, {size}, stdout) != {size}) return 1;
        }}
    }}
    return 0;
}}
"""


def build_for_host(code: Code) -> bytes:
    names = code.names

    def call(function: str, buffers: Sequence[Buffer], *more: str) -> str:
        reads = (f"if (!fread({b.parameter}, {b.macro}, 1, stdin)) return 1;" for b in buffers)
        operands = ["&context", *(each.parameter for each in buffers), *more]
        return "\n".join([*reads, f"{names.prefix}_{function}({', '.join(operands)});"])

    buffers = (*names.inputs.values(), names.result)
    main = _MAIN.format(
        context=names.context,
        buffers=", ".join(f"{b.parameter}[{size_of(b.port) or 1}]" for b in buffers),
        session=call("session", [*names.inputs_of(once=True).values()]),
        block=call("block", [*names.inputs_of(once=False).values()], "result"),
        size=names.result.macro,
    )
    sources = {"cipher.h": code.header, "cipher.c": code.source("cipher.h"), "main.c": main}
    compiler, *words = _words("CC") or ["cc"]
    flags = [*words, "-std=c99", "-O1", *_words("CFLAGS")]
    # The build runs in another folder, where a relative path would mean nothing.
    command = [str(Path(found).absolute()) if (found := shutil.which(compiler)) else compiler]
    command += [*flags, "cipher.c", "main.c", "-o", OUTPUT]
    return build(sources, [command], "install a C compiler, or name one in the variable CC")


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UsageError(f"cannot split the variable {variable} into words: {error}") from None


def run_on_host(
    code: Code, executable: bytes, sessions: Sequence[Session], seed: int
) -> list[list[int]]:
    """Inputs go through a pipe, where no other user sees a key."""
    parts = [bytes([(0xA5 + 0x3B * seed) % 256])]
    for session in sessions:
        parts += [b"S", *arguments(code.names, session.once, once=True)]
        for block in session.blocks:
            parts += [b"B", *arguments(code.names, block, once=False)]
    with TemporaryDirectory(prefix="dfc-cpu-") as folder:
        path = Path(folder, OUTPUT)
        path.write_bytes(executable)
        path.chmod(0o700)
        try:
            done = subprocess.run([path], input=b"".join(parts), capture_output=True)
        except OSError as error:
            raise UsageError(
                f"cannot run what the C compiler built: {error.strerror}",
                hint="CC must build for this machine, and TMPDIR must allow programs to run",
            ) from None
    size = size_of(code.names.result.port)
    if done.returncode or len(done.stdout) != size * sum(len(each.blocks) for each in sessions):
        raise SimulationError(f"the C ended with status {done.returncode}{diagnosis(done.stderr)}")
    starts = iter(range(0, len(done.stdout) + 1, size or 1))
    return [
        [int.from_bytes(done.stdout[(at := next(starts, 0)) : at + size]) for _ in session.blocks]
        for session in sessions
    ]
