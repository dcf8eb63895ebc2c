"""Open sessions, whose blocks come a few at a time."""

from itertools import accumulate

import pytest

import dfc

SUMS = """cipher total(once key: u32, x: u32[16]) -> u32[16] {
    state sum = key
    sum += x[0]
    return [sum for _ in 0..16]
}"""


@pytest.mark.parametrize("target", ["c", "rv32"])
def test_state_goes_on_through_more_than_a_pipe_holds(tmp_path, target):
    (tmp_path / "sums.df").write_text(SUMS)
    blocks = [x.to_bytes(4) + bytes(60) for x in range(3000)]
    with dfc.compile(tmp_path / "sums.df", target).session(key=7) as session:
        results = [*session.run(x=blocks[:-1]), session.run(x=blocks[-1])]
    assert results == [(7 + total).to_bytes(4) * 16 for total in accumulate(range(3000))]
