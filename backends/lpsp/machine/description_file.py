"""The machine description, in TOML. A key that a file leaves out has the default machine's value.

`[regions]` is the exception: a file that has any region lists them all, since a unit that moved
would otherwise be in two.
"""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dfc.backends.lpsp.machine.description import Machine, Region
from dfc.backends.lpsp.machine.isa import Unit
from dfc.plugin import TextFile, UsageError, read_toml, toml_span

FORMAT = "dfc-lpsp-machine/1"
BUNDLED = {
    name: Path(__file__).with_name("bundled") / f"{name}.toml"
    for name in ("default", "synchronous", "50mhz")
}

Key = tuple[str, ...]


class _Range(NamedTuple):
    low: int
    high: int
    whole: bool = True


_CLOCK = _Range(1, 10_000, whole=False)
_NUMBERS = {
    ("issue", "mhz"): ("issue_mhz", _CLOCK),
    ("issue", "store_words"): ("store_words", _Range(2, 1 << 20)),
    ("issue", "nesting"): ("nesting", _Range(0, 64)),
    ("local_network", "results_per_cycle"): ("local_results", _Range(1, 64)),
    ("local_network", "cycles"): ("local_cycles", _Range(0, 64)),
    ("global_network", "mhz"): ("global_mhz", _CLOCK),
    ("global_network", "results_per_cycle"): ("global_results", _Range(1, 64)),
    ("global_network", "crossing_cycles"): ("crossing_cycles", _Range(1, 64)),
    ("buffers", "entries"): ("entries", _Range(1, 64)),
    ("buffers", "tag_bits"): ("tag_bits", _Range(1, 6)),
    ("memories", "block_words"): ("memory_words", _Range(1, 1 << 16)),
    ("memories", "sbox_entries"): ("sbox_entries", _Range(0, 1 << 16)),
}
_TOGETHER = {
    "the block memory": (Unit.READREG, Unit.WRITEREG),
    "the polynomial register": (Unit.WRITEPOLY, Unit.GFMUL, Unit.MULINV),
}


class WrongKeyError(ValueError):
    """What is wrong with one key of a description."""

    def __init__(self, key: Key, problem: str, hint: str | None = None) -> None:
        super().__init__(f"{'.'.join(map(_spelled, key))} {problem}")
        self.key = key
        self.hint = hint


@cache
def bundled_machine(name: str = "default") -> Machine:
    return parse_machine(_bundled_text(name), f"{name}.toml")


def parse_machine(text: str, file_name: str) -> Machine:
    file = TextFile(file_name, text)
    try:
        return from_tables({"name": Path(file_name).stem, **read_toml(file)})
    except WrongKeyError as error:
        raise UsageError(str(error), span=toml_span(file, error.key), hint=error.hint) from None


def to_tables(machine: Machine) -> dict[str, Any]:
    """The description as TOML or JSON holds it."""
    tables: dict[str, Any] = {"format": FORMAT, "name": machine.name}
    for (table, key), (attribute, _) in _NUMBERS.items():
        tables.setdefault(table, {})[key] = getattr(machine, attribute)
    tables["regions"] = {
        region.name: {"mhz": region.mhz, "units": [unit.name for unit in region.units]}
        for region in machine.regions
    }
    return tables


def to_toml(machine: Machine) -> str:
    def table(path: Key, members: Mapping[str, Any]) -> Iterable[str]:
        plain = {key: value for key, value in members.items() if not isinstance(value, dict)}
        if path and plain:
            yield f"[{'.'.join(path)}]"
        for key, value in plain.items():
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in members.items():
            if key not in plain:
                yield from table((*path, key), value)

    return "\n".join(table((), to_tables(machine))) + "\n"


def from_tables(tables: Mapping[str, Any]) -> Machine:
    """Raises `WrongKeyError`."""
    _check_format(tables.get("format"))
    defaults = tomllib.loads(_bundled_text("default"))
    _check_table((), tables, defaults)
    numbers = {}
    for (table, key), (attribute, allowed) in _NUMBERS.items():
        given = tables.get(table, {})
        _check_table((table,), given, defaults[table])
        numbers[attribute] = _number((table, key), given.get(key, defaults[table][key]), allowed)
    if numbers["entries"] > 1 << numbers["tag_bits"]:
        raise WrongKeyError(
            ("buffers", "entries"),
            f"is {numbers['entries']}, but tags of {numbers['tag_bits']} bits "
            f"name only {1 << numbers['tag_bits']}",
            f"set buffers.tag_bits to {(numbers['entries'] - 1).bit_length()}",
        )
    name = tables.get("name", "unnamed")
    if not isinstance(name, str) or not name.isprintable():
        raise WrongKeyError(("name",), "must be a string of printable characters")
    return Machine(name, _regions(tables.get("regions", defaults["regions"])), **numbers)


@cache
def _bundled_text(name: str) -> str:
    return BUNDLED[name].read_text("utf-8")


def _check_format(stated: object) -> None:
    if stated == FORMAT:
        return
    if isinstance(stated, str) and re.fullmatch(r"dfc-lpsp-machine/([2-9]|[1-9][0-9]+)", stated):
        raise WrongKeyError(
            ("format",), f"is newer than {FORMAT}, which this dfc reads", "upgrade dfc"
        )
    problem = "is missing" if stated is None else "is not that of a machine description"
    raise WrongKeyError(("format",), problem, f'begin the file with: format = "{FORMAT}"')


def _check_table(path: Key, table: object, known: Iterable[str]) -> None:
    if not isinstance(table, Mapping):
        raise WrongKeyError(path, "must be a table", f"write [{'.'.join(path)}], then its keys")
    for key in table:
        if key not in known:
            raise WrongKeyError((*path, key), "is not a known key", _choices(key, known))


def _choices(wrong: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(wrong, list(known), n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"


def _number(key: Key, value: Any, allowed: _Range) -> Any:
    kinds = (int,) if allowed.whole else (int, float)
    if type(value) not in kinds or not allowed.low <= value <= allowed.high:
        kind = "a whole number" if allowed.whole else "a number"
        raise WrongKeyError(key, f"must be {kind} from {allowed.low} to {allowed.high}")
    return value


def _regions(tables: object) -> tuple[Region, ...]:
    if not isinstance(tables, Mapping):
        raise WrongKeyError(("regions",), "must be a table", "write [regions.NAME] for each")
    regions = tuple(_region(name, table) for name, table in tables.items())
    homes: dict[Unit, str] = {}
    for region in regions:
        for unit in region.units:
            if unit in homes:
                raise WrongKeyError(
                    ("regions", region.name, "units"),
                    f"lists {unit.name}, which is already in region {homes[unit]}",
                )
            homes[unit] = region.name
    if missing := [unit.name for unit in Unit if unit not in homes]:
        raise WrongKeyError(
            ("regions",),
            f"has no place for {', '.join(missing)}",
            "a file that has any region must list them all, with every unit in one",
        )
    for store, (first, *others) in _TOGETHER.items():
        for unit in others:
            if homes[unit] != homes[first]:
                raise WrongKeyError(
                    ("regions", homes[unit], "units"),
                    f"lists {unit.name} apart from {first.name}, with which it shares {store}",
                    f"move it to region {homes[first]}",
                )
    return regions


def _region(name: str, table: Any) -> Region:
    path = ("regions", name)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,32}", name):
        raise WrongKeyError(path, "must be named with up to 32 letters, digits, _ and -")
    _check_table(path, table, ("mhz", "units"))
    for key in ("mhz", "units"):
        if key not in table:
            raise WrongKeyError((*path, key), "is missing")
    names = table["units"]
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise WrongKeyError((*path, "units"), 'must be a list of units, such as ["ADD", "SUB"]')
    for unit in names:
        if unit not in Unit.__members__:
            hint = _choices(unit.upper(), Unit.__members__)
            raise WrongKeyError((*path, "units"), f"lists {unit!r}, which is no unit", hint)
    mhz = _number((*path, "mhz"), table["mhz"], _CLOCK)
    return Region(name, mhz, tuple(Unit[unit] for unit in names))


def _spelled(part: str) -> str:
    return part if re.fullmatch(r"[\w-]+", part) else json.dumps(part)
