"""What a report shows. Every string is shown as text, and times are in whole picoseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Link = tuple[str, str]
"""The names of a sender and a receiver."""


class Place(NamedTuple):
    """A source line. Without `file`, the layer alone tells which file is meant."""

    layer: str
    line: int
    file: str = ""


class Row(NamedTuple):
    """A line of the listing."""

    address: str
    text: str
    remark: str = ""
    place: Place | None = None
    is_code: bool = True


@dataclass(frozen=True, slots=True)
class Part:
    """Something that runs or waits: a cell of the grid, and a lane of the timeline."""

    name: str
    cell: tuple[int, int]  # column and row, from the top left
    caption: str = ""  # a word or two under the name
    group: str = ""  # a group's parts are listed together, and outlined on the grid
    facts: Sequence[str] = ()
    rows: Sequence[int] = ()  # its part of `Report.listing`
    # What it works for, with weights in any unit.
    layers: Mapping[str, float] = field(default_factory=dict)
    lines: Mapping[Place, float] = field(default_factory=dict)


class Wait(NamedTuple):
    partner: str
    to_send: bool


class Bar(NamedTuple):
    """A part was busy for `busy` of the time from `start` to `end`."""

    start: int
    end: int
    busy: int
    row: int | None = None  # of the listing, if one command is all that ran
    after: Wait | None = None


class Stay(NamedTuple):
    part: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Path:
    """A critical path. `stays` is in order of time, and may be a sample; the totals have none."""

    stays: Sequence[Stay]
    running: Mapping[str, int]  # by part
    traffic: Mapping[Link, int]


@dataclass(frozen=True, slots=True)
class Scene:
    """One run, or a stretch of one, which starts at time 0."""

    name: str
    about: str
    duration: int
    busy: Mapping[str, int]  # by part
    bars: Mapping[str, Sequence[Bar]]  # by part, in order of time; keep them to some thousands
    traffic: Mapping[Link, int]
    # A heading, and times under it by layer. Labels that are not layers are shown in grey.
    breakdown_title: str
    breakdown: Mapping[str, int]
    breakdown_note: str = ""
    grain: int = 0  # if bars within this much time were merged into one
    bars_until: int | None = None  # if the timeline stops before the run does
    path: Path | None = None
    row_times: Mapping[int, int] = field(default_factory=dict)  # by row of the listing


@dataclass(frozen=True, slots=True)
class Report:
    title: str
    figures_heading: str
    noun: str  # for a part, such as "node"
    grid: tuple[int, int]  # columns and rows
    parts: Sequence[Part]  # in the order of the timeline
    listing: Sequence[Row]
    scenes: Sequence[Scene]  # at least one
    row_times_heading: str = ""
    notes: Sequence[str] = ()
    time_scale: float = 1.0  # every time is multiplied by it
