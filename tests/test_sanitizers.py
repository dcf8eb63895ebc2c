"""`make sanitize` would pass for nothing if its tests imported the normal modules."""

import os
from importlib import import_module
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["ga144._search", "ga144._simulator", "lpsp._simulator"])
def test_a_module_is_instrumented_just_when_that_was_asked_for(name):
    code = Path(import_module(f"dfc.backends.{name}").__file__).read_bytes()
    wanted = bool(os.environ.get("DFC_SANITIZE"))
    assert (b"__asan_report" in code, b"__ubsan_handle" in code) == (wanted, wanted)
