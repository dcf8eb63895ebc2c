"""A finished plan as plain data: to store in a layout file, or to copy across the chip."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

from dfc.backends.ga144 import _search
from dfc.backends.ga144.machine.chip import IO_NODES, NODES, neighbours
from dfc.backends.ga144.mapper.candidates import Candidate, Recipe, follow
from dfc.backends.ga144.mapper.place import Bank, placement
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.tuning import TUNING
from dfc.backends.ga144.settings import Settings
from dfc.compiler.ir.graph import Graph
from dfc.compiler.reroll import Irregular, Style
from dfc.compiler.target.options import Json

_LARGEST_NUMBER = 1 << 30
_STYLE_KEYS = ("sink", "oddities", "turns")  # what the file format calls the fields of a `Style`


@dataclass(frozen=True, slots=True)
class Instance:
    candidate: Candidate
    plan: _search.Annealer


@dataclass(frozen=True, slots=True)
class Record:
    """`native/search/place/record.hpp` explains the events. Here they name nodes, not cells."""

    recipe: Recipe
    hosts: tuple[int, int]
    banks: tuple[Bank, ...]
    events: tuple[tuple[int, int, int, int, int], ...]
    stacked: tuple[int, ...]
    node_hints: tuple[tuple[int, int], ...]

    def moved(self, to: Callable[[int], int]) -> "Record":
        return replace(
            self,
            hosts=(to(self.hosts[0]), to(self.hosts[1])),
            banks=tuple(
                (to(node), table, part, to(user)) for node, table, part, user in self.banks
            ),
            events=tuple((atom, v, to(a), to(b), hints) for atom, v, a, b, hints in self.events),
            node_hints=tuple((to(node), hints) for node, hints in self.node_hints),
        )

    def nodes(self) -> set[int]:
        used = (node for event in self.events for node in event[2:4])
        return {*used, *self.hosts, *(bank[0] for bank in self.banks)}


def record_of(instance: Instance) -> Record:
    plan = instance.plan
    events, stacked, hints = plan.record()
    by_cell = Record(
        instance.candidate.recipe,
        plan.hosts(),
        tuple(plan.banks()),
        tuple((atom, value, a, b, bits) for atom, value, a, b, bits in events),
        tuple(stacked),
        tuple((cell, hints[cell]) for cell, words in enumerate(plan.words()) if words),
    )
    return by_cell.moved(NODES.__getitem__)


def take_up(candidate: Candidate, record: Record) -> Instance:
    """Raises `ValueError` unless the record is a sound plan of the candidate."""
    tables = candidate.problem.tables
    taken = [*dict.fromkeys(record.hosts), *(bank[0] for bank in record.banks)]
    if len({*taken}) < len(taken) or not all(
        0 <= table < len(tables) and 0 <= part < tables[table].banks and server in neighbours(node)
        for node, table, part, server in record.banks
    ):
        raise ValueError("a bank is out of place")
    usable = record.nodes() - {*record.hosts}
    start = placement(record.hosts, usable, len(NODES), {}, record.banks)
    hints = dict(record.node_hints)
    plan = _search.restore(
        candidate.problem.native,
        _search.Tuning(TUNING),
        start,
        record.moved(NODES.index).events,
        record.stacked,
        [hints.get(node, 0) for node in NODES],
        0,
    )
    return Instance(candidate, plan)


def to_json(instances: Sequence[Instance], settings: Settings) -> Json:
    def lists(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: lists(item) for key, item in value.items()}
        return [lists(item) for item in value] if isinstance(value, tuple) else value

    plans = [lists(asdict(record_of(instance))) for instance in instances]
    for plan in plans:
        plan["recipe"]["style"] = dict(
            zip(_STYLE_KEYS, plan["recipe"]["style"].values(), strict=True)
        )
    return {"asked": _asked(settings), "plans": plans}


def from_json(graph: Graph, goal: Goal, settings: Settings) -> list[Instance] | None:
    """The instances of `settings.layout`. None if it is not a layout that fits this graph and
    these settings, as after an edit or an upgrade."""
    try:
        stored: Any = settings.layout
        records = [_record(item) for item in _items(stored["plans"])]
        if not records or stored["asked"] != _asked(settings) or not _allowed(records, settings):
            return None
        recipes = dict.fromkeys(record.recipe for record in records)
        made = {recipe: c for recipe in recipes if (c := follow(graph, goal, recipe))}
        instances = [take_up(made[record.recipe], record) for record in records]
    except (KeyError, TypeError, ValueError):
        return None
    return instances if all(instance.plan.fits() for instance in instances) else None


def _asked(settings: Settings) -> Json:
    return [settings.optimize, settings.instances]


def _allowed(records: Sequence[Record], settings: Settings) -> bool:
    used = [node for record in records for node in record.nodes()]
    return (
        settings.instances in ("max", len(records))
        and len({*used} - {*settings.avoid}) == len(used)
        and all({*record.hosts} <= {*(settings.io or IO_NODES)} for record in records)
        and all(len(record.nodes()) <= (settings.max_nodes or len(NODES)) for record in records)
    )


def _items(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError
    return value


def _numbers(value: Any, count: int | None = None) -> Any:
    numbers = tuple(_items(value))
    sound = all(type(number) is int and abs(number) < _LARGEST_NUMBER for number in numbers)
    if not sound or count not in (None, len(numbers)):
        raise ValueError
    return numbers


def _record(item: Any) -> Record:
    recipe = dict(item["recipe"])
    stored, bodies = recipe.pop("style"), _numbers(recipe.pop("bodies"))
    style = Style(*(stored[key] for key in _STYLE_KEYS))
    flags = [style.sink, *recipe.values()]
    if any(type(flag) is not bool for flag in flags) or style.irregular not in get_args(Irregular):
        raise ValueError
    if _numbers([style.turns])[0] < 1:
        raise ValueError
    return Record(
        Recipe(bodies, style, **recipe),
        _numbers(item["hosts"], 2),
        tuple(_numbers(bank, 4) for bank in _items(item["banks"])),
        tuple(_numbers(event, 5) for event in _items(item["events"])),
        _numbers(item["stacked"]),
        tuple(_numbers(hints, 2) for hints in _items(item["node_hints"])),
    )
