"""Emulated boards, each in a process of its own."""

import subprocess
import sys
from contextlib import contextmanager

import pytest


@contextmanager
def _emulated(*options):
    command = [sys.executable, "-m", "dfc", "board", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def port():
    """One board for all tests, which therefore rely on its reset."""
    with _emulated() as device:
        yield device


@pytest.fixture
def slow_port():
    with _emulated("--baud", "9600") as device:
        yield device
