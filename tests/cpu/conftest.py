import os
import shlex
import subprocess
import warnings
from functools import cache
from tempfile import TemporaryDirectory

import pytest

import dfc

STRICT = "-Wall -Wextra -pedantic -Wconversion -Wshadow -Werror"


@pytest.fixture(autouse=True, scope="module")
def _no_warnings():
    """All C that the tests build on the host must be free of warnings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFLAGS", f"{STRICT} -O0")
        yield


@pytest.fixture
def sanitizers(monkeypatch):
    monkeypatch.setenv("CFLAGS", f"{STRICT} -O0 {_sanitizer_flags()}")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # which fails where ptrace is denied


@cache
def _sanitizer_flags():
    """Not every compiler is installed with the libraries that these need."""
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    with TemporaryDirectory() as folder:
        command = [*shlex.split(os.environ.get("CC", "cc")), *flags, "-x", "c", "-"]
        built = subprocess.run(command, input=b"int main(void) { return 0; }", cwd=folder)
    if built.returncode:
        warnings.warn("the C compiler has no sanitizers", stacklevel=1)
    return "" if built.returncode else " ".join(flags)


@pytest.fixture
def build(tmp_path):
    """Compiles a source text, with the text of a machine description if there is one."""

    def compile_text(text, target="rv32", machine=None, name="f.df", **options):
        (tmp_path / name).write_text(text)
        if machine is not None:
            options["machine"] = tmp_path / "m.toml"
            options["machine"].write_text(f'format = "dfc-cpu-machine/1"\n{machine}')
        return dfc.compile(tmp_path / name, target, **options)

    return compile_text
