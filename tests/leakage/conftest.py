"""A one-round cipher, whose traces take no time to make."""

import pytest

import dfc
from tests.leakage.programs import ROUND


@pytest.fixture(scope="session")
def round_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("leakage") / "round.df"
    path.write_text(ROUND)
    return path


@pytest.fixture(scope="session")
def small(compiled, round_file):
    return compiled(round_file)


@pytest.fixture(scope="session", params=["ga144", "lpsp"])
def on_each(request, compiled, round_file):
    return compiled(round_file, target=request.param)


@pytest.fixture(scope="session")
def masked(round_file):
    return dfc.compile(round_file, effort="quick", mask=1)


@pytest.fixture(scope="session")
def image(small, tmp_path_factory):
    return small.save(tmp_path_factory.mktemp("image"))[0]
