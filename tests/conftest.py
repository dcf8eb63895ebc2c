"""Fixtures for all tests."""

import os
from collections import namedtuple

import pytest

import dfc
from dfc import bundled
from dfc.cli import main

os.environ["DFC_VALIDATE"] = "1"

Outcome = namedtuple("Outcome", "status out err")


@pytest.fixture(scope="session")
def compiled():
    """`dfc.compile` at quick effort, which compiles each program and set of options only once."""
    cache = {}

    def compile_once(path, entry=None, **options):
        source = dfc.Source(bundled.locate(path).resolve(), entry=entry)
        key = (source.path, source.entry, repr(sorted(options.items())))
        if key not in cache:
            cache[key] = dfc.compile(source.path, entry=entry, **{"effort": "quick", **options})
        return cache[key]

    return compile_once


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the `dfc` command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as leaving:
            main([str(argument) for argument in arguments])
        return Outcome(leaving.value.code or 0, *capsys.readouterr())

    return run
