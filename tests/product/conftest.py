"""Plugins, installed as pip would leave them."""

import shutil
import sys
from pathlib import Path

import pytest


def _install(folder, package, targets, code):
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    points = "".join(f"{name} = {package}:{cls}\n" for name, cls in targets.items())
    (info / "entry_points.txt").write_text(f"[dfc.backends]\n{points}")
    (folder / f"{package}.py").write_text(code)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """The target `toy`, for this process and for those that it starts."""
    folder = tmp_path_factory.mktemp("site")
    _install(folder, "dfc_toy", {"toy": "Toy"}, Path(__file__).with_name("toy.py").read_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder))
        yield __import__("dfc_toy").Toy
    del sys.modules["dfc_toy"]
    shutil.rmtree(folder)


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Installs a package `other`, whose class `Other` is the back end of one target."""

    def install_other(target, code):
        folder = tmp_path_factory.mktemp("site")
        _install(folder, "other", {target: "Other"}, code)
        monkeypatch.syspath_prepend(folder)

    yield install_other
    sys.modules.pop("other", None)
