"""Tests that every back end must pass. Subclass `Conformance` in a file that pytest collects:

class TestMine(Conformance):
    target = "mine"
"""

import pytest

pytest.register_assert_rewrite("dfc.conformance.suite")

from dfc.conformance.suite import Conformance  # noqa: E402

__all__ = ["Conformance"]
