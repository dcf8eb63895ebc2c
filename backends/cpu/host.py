"""Builds the C with the system's compiler, and runs it in a process of its own."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from dfc.backends.cpu.buffers import arguments
from dfc.backends.cpu.c.names import Buffer, size_of
from dfc.backends.cpu.c.source import Code
from dfc.backends.cpu.tools import OUTPUT, build, diagnosis
from dfc.plugin import SimulationError, UsageError

# Writing more blocks before their results are read could fill both pipes, and neither side go on.
_PIPE_BYTES = 4096

# Reads a letter, S for a session or B for a block, and then that function's inputs; F asks for the
# results so far. The context and the result start as noise, so that code which leaves a part of
# them unset is caught.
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
        }} else if (letter == 'F') {{
            if (fflush(stdout)) return 1;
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


class Process:
    """Inputs go through a pipe, where no other user sees a key."""

    def __init__(
        self, code: Code, child: "subprocess.Popen[bytes]", errors: Path, seed: int
    ) -> None:
        self._names, self._child, self._errors = code.names, child, errors
        self._unsent = [bytes([(0xA5 + 0x3B * seed) % 256])]

    def start_session(self, once: Mapping[str, int]) -> None:
        self._unsent += [b"S", *arguments(self._names, once, once=True)]

    def run(self, blocks: Sequence[Mapping[str, int]]) -> Iterator[int]:
        size = size_of(self._names.result.port)
        ports = [each.port for each in self._names.inputs_of(once=False).values()]
        sizes = [(port.name, size_of(port)) for port in ports]
        most = max(_PIPE_BYTES // (size or 1), 1)
        for start in range(0, len(blocks), most):
            some = blocks[start : start + most]
            for block in some:
                self._unsent += [b"B", *(block[name].to_bytes(length) for name, length in sizes)]
            answer = self._exchange(size * len(some))
            yield from (int.from_bytes(answer[i * size : (i + 1) * size]) for i in range(len(some)))

    def _exchange(self, size: int) -> bytes:
        assert self._child.stdin and self._child.stdout
        request, self._unsent = b"".join([*self._unsent, b"F"]), []
        with suppress(BrokenPipeError):
            self._child.stdin.write(request)
            self._child.stdin.flush()
        if len(answer := self._child.stdout.read(size)) < size:
            raise self._failure()
        return answer

    def finish(self) -> None:
        if self._child.communicate()[0] or self._child.returncode:
            raise self._failure()

    def _failure(self) -> SimulationError:
        status = self._child.wait()
        said = diagnosis(self._errors.read_bytes())
        return SimulationError(f"the C ended with status {status}{said}")


@contextmanager
def process_of(code: Code, executable: bytes, seed: int) -> Iterator[Process]:
    with TemporaryDirectory(prefix="dfc-cpu-") as folder:
        path, errors = Path(folder, OUTPUT), Path(folder, "errors")
        path.write_bytes(executable)
        path.chmod(0o700)
        try:
            with errors.open("wb") as stderr:
                pipe = subprocess.PIPE
                child = subprocess.Popen([path], stdin=pipe, stdout=pipe, stderr=stderr)
        except OSError as error:
            raise UsageError(
                f"cannot run what the C compiler built: {error.strerror}",
                hint="CC must build for this machine, and TMPDIR must allow programs to run",
            ) from None
        try:
            process = Process(code, child, errors, seed)
            yield process
            process.finish()
        finally:
            child.kill()
            # Closing the pipe to a child that has ended fails if bytes are left in its buffer.
            with suppress(BrokenPipeError), child:
                child.wait()
