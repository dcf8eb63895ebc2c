"""The LPSP's report."""

from dfc.backends.lpsp.machine.simulate import measure
from dfc.backends.lpsp.report import report_html
from dfc.plugin import Subject
from tests.lpsp.programs import image_of
from tests.reports import data_of, rendered

BLOCK = """
READREG.0 #0 -> ADD.0.a  @load:1
loop {turns}
  call 0
  XOR2.0 #5 -> ADD.0.a   @%3Cb%3Emix:3
end
ADD.0 #0 -> WRITEREG.0.a
WRITEREG.0 #1
end
subroutine 0
loop 2
  ADD.0 #1 -> ADD.0.a    @step:2
end
ADD.0 #1 -> XOR2.0.a     @step:2
"""


def report(turns):
    image = image_of(BLOCK.format(turns=turns))
    return report_html(image, Subject("f.df", {}, None, None, {})), measure(image)[1]


def test_totals_agree_with_the_simulator_and_each_bar_has_its_command():
    page, run = report(turns=4)
    data = data_of(page)
    (scene,) = data["scenes"]
    names = [part["name"] for part in data["parts"]]
    assert scene["duration"] == scene["barsUntil"] == run.time_ns
    assert sum(time for *_, time in scene["breakdown"]) == sum(run.busy_ps.values()) / 1000
    traffic = {(names[a], names[b]): words for a, b, words in scene["traffic"]}
    assert (traffic["ADD", "ADD"], traffic["XOR2", "ADD"]) == (8, 4)
    assert sum(traffic.values()) == run.deliveries
    for unit, count in run.firings.items():
        rows = scene["bars"][names.index(unit.name)][3::5]
        assert len(rows) == count
        assert all(data["listing"][row - 1][1].strip().startswith(unit.name) for row in rows)


def test_a_long_run_shows_its_start_and_counts_it_all(tmp_path):
    page, run = report(turns=50_000)
    (scene,) = data_of(page)["scenes"]
    assert len(page) < 300_000
    assert sum(scene["busy"]) == sum(run.busy_ps.values()) / 1000
    shown = rendered(page, tmp_path, "part=XOR2")
    assert "Only the first" in shown.texts["timeline-legend"]
    assert "<b>mix" in shown.texts["listing"]
    assert len(shown.of_class("arc")) == 2
