"""The machine description, in TOML: which layers are in hardware, and what a call costs."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

from dfc.plugin import Span, TextFile, UsageError, read_toml, toml_span

FAMILY, VERSION = "dfc-cpu-machine", 1
BUNDLED = {
    name: Path(__file__).parent.with_name("machines") / f"{name}.toml"
    for name in ("esi-risc", "hwcrypt")
}

_SECTIONS = {"instructions": True, "accelerators": False}
_MOST_CYCLES = 1_000_000
_NUMBERS = {"cycles": 0, "start_cycles": 0, "rounds_per_cycle": 1}  # with the least of each
_KEYS = (*_NUMBERS, "round", "fitted")


@dataclass(frozen=True, slots=True)
class Layer:
    is_instruction: bool
    cycles: int = 0
    start_cycles: int = 0
    round: str | None = None  # a layer inside it, whose calls take time too
    rounds_per_cycle: int = 1
    fitted: tuple[str, ...] = ()  # the keys whose values were chosen to meet a measurement
    span: Span | None = field(default=None, compare=False)


Machine = Mapping[str, Layer]
"""By the layer's name."""


def read_machine(file: TextFile) -> Machine:
    return _Reader(file).machine()


def machine_text(machine: Machine) -> str:
    lines = [f'format = "{FAMILY}/{VERSION}"']
    for name, layer in machine.items():
        section = next(key for key, kind in _SECTIONS.items() if kind == layer.is_instruction)
        lines += ["", f"[{section}.{json.dumps(name)}]"]
        usual = Layer(layer.is_instruction)
        values = {key: getattr(layer, key) for key in _KEYS}
        lines += (f"{k} = {json.dumps(v)}" for k, v in values.items() if v != getattr(usual, k))
    return "\n".join(lines) + "\n"


def fitted_keys(machine: Machine) -> Iterator[str]:
    return (f"{name}.{key}" for name, layer in machine.items() for key in layer.fitted)


def suggestion(wrong: str, known: Iterable[str], otherwise: str) -> str:
    known = list(known)
    near = get_close_matches(wrong.lower(), known, n=1)
    return f"did you mean `{near[0]}`?" if near else f"{otherwise} {', '.join(known) or 'none'}"


class _Reader:
    def __init__(self, file: TextFile) -> None:
        self._file = file

    def machine(self) -> Machine:
        tables = read_toml(self._file)
        stated = tables.pop("format", None)
        found = re.fullmatch(rf"{FAMILY}/([1-9][0-9]{{0,8}})", str(stated))
        if not found:
            hint = f'start it with format = "{FAMILY}/{VERSION}"'
            self._refuse(["format"], "this is not a machine description for rv32", hint)
        if int(found[1]) > VERSION:
            self._refuse(["format"], f"{stated} is newer than {FAMILY}/{VERSION}", "upgrade dfc")
        machine: dict[str, Layer] = {}
        for section, layers in tables.items():
            if section not in _SECTIONS:
                self._unknown([section], _SECTIONS)
            hint = f"give each layer a table, as in [{section}.my_layer]"
            if not isinstance(layers, dict):
                self._refuse([section], f"`{section}` is not a table", hint)
            for name, keys in layers.items():
                if not isinstance(keys, dict):
                    self._refuse([section, name], f"`{_shown(name)}` is not a table", hint)
                if not (name.isidentifier() and name.isascii()):
                    self._refuse([section, name], "this cannot be a layer's name", hint)
                if name in machine:
                    problem = f"`{name}` is both an instruction and an accelerator"
                    self._refuse([section, name], problem, "remove one of its tables")
                machine[name] = self._layer([section, name], keys)
        return machine

    def _layer(self, path: list[str], keys: dict[str, Any]) -> Layer:
        for key, value in keys.items():
            if key not in _KEYS:
                self._unknown([*path, key], _KEYS)
            least = _NUMBERS.get(key)
            if least is not None and not (type(value) is int and least <= value <= _MOST_CYCLES):
                problem = f"`{key}` must be a whole number from {least} to {_MOST_CYCLES:,}"
                hint = "write it without quotes" if isinstance(value, str) else None
                self._refuse([*path, key], problem, hint)
        if not isinstance(keys.get("round", ""), str):
            self._refuse([*path, "round"], "`round` must be a layer's name, in quotes")
        if "rounds_per_cycle" in keys and "round" not in keys:
            hint = 'name the layer that is one round: round = "my_round"'
            self._refuse([*path, "rounds_per_cycle"], "there are no rounds to count", hint)
        if not (keys.get("cycles") or keys.get("start_cycles") or "round" in keys):
            self._refuse(path, f"`{path[-1]}` takes no time", "add a line such as cycles = 1")
        fitted = keys.pop("fitted", [])
        if not isinstance(fitted, list) or any(key not in [*keys] for key in fitted):
            problem = "`fitted` must list keys of its own table"
            self._refuse([*path, "fitted"], problem, 'for example fitted = ["cycles"]')
        span = toml_span(self._file, path)
        return Layer(_SECTIONS[path[0]], **keys, fitted=tuple(fitted), span=span)

    def _unknown(self, path: list[str], known: Iterable[str]) -> NoReturn:
        hint = suggestion(path[-1], known, "the keys here are")
        self._refuse(path, f"`{_shown(path[-1])}` is not a known key", hint)

    def _refuse(self, path: list[str], problem: str, hint: str | None = None) -> NoReturn:
        raise UsageError(problem, span=toml_span(self._file, path), hint=hint)


def _shown(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text[:200])
