import os
import re
import subprocess
import sys
from pathlib import Path

import dfc

PAGE = (Path(__file__).parents[2] / "docs/cpu.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_its_commands_and_its_c(tmp_path):
    (tmp_path / "main.c").write_text(*blocks("c"))
    # Exploring AES is slow, and has a test on a smaller program.
    script = re.sub("(?m)^(pip|dfc explore) .*", "", "".join(blocks("sh"))) + "./speck\n"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert b"\na86842f2\n" in done.stdout


def test_its_machine(tmp_path):
    (tmp_path / "m.toml").write_text(*blocks("toml"))
    compiled = dfc.compile("aes_transposed.df", "rv32", machine=tmp_path / "m.toml")
    assert compiled.figures["hardware_cycles"] == 10 * 4 + 9 * (3 + 2)
