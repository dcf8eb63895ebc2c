"""The options of the GA144, and the checked form in which the mapper and the checker take them."""

import re
from dataclasses import dataclass
from typing import Literal

from dfc.backends.ga144.board.user_drivers import Drivers, read_drivers
from dfc.backends.ga144.machine import chip
from dfc.backends.ga144.machine.supply import TIME_RATIOS
from dfc.compiler.errors import UsageError
from dfc.compiler.target.options import Effort, FileOption, Json, Objective, Option, Options

VOLTAGES = tuple(TIME_RATIOS)

OPTIONS = (
    Option("max_nodes", "N", "The most nodes for one instance, I/O nodes included."),
    Option("io", "NODE[,NODE]", "The I/O nodes to use.", is_list=True),
    Option("avoid", "NODE[,NODE]", "Nodes to leave alone.", is_list=True),
    Option("instances", "N|max", "How many copies to seat on the chip."),
    FileOption("driver", "NODE=FILE.ga", "Your own pin driver for a host.", is_list=True),
    Option(
        "vdd",
        "1.8|2.0|2.2",
        "The supply, in volts, for the figures. 2.2 is above the recommended range.",
    ),
)


@dataclass(frozen=True, slots=True)
class Settings:
    effort: Effort = "normal"
    seed: int = 0
    optimize: Objective = "latency"
    max_nodes: int | None = None
    io: tuple[int, ...] = ()
    avoid: tuple[int, ...] = ()
    instances: int | Literal["max"] = 1
    vdd: float = VOLTAGES[0]
    drivers: Drivers = ()
    layout: Json = None  # from a file, so it may be anything


def settings_of(options: Options) -> Settings:
    io = tuple(dict.fromkeys(_nodes(options, "io")))
    for node in io:
        if node not in chip.IO_NODES:
            raise UsageError(
                f"--io: node {node:03} has no pins",
                hint=f"the I/O nodes are {', '.join(f'{other:03}' for other in chip.IO_NODES)}",
            )
    drivers = read_drivers(options.files("driver"))
    helpers = {number for host, nodes in drivers for number, _ in nodes if number != host}
    return Settings(
        effort=options.effort,
        seed=options.seed,
        optimize=options.optimize,
        max_nodes=options.number("max_nodes", least=1),
        io=io,
        avoid=tuple(sorted({*_nodes(options, "avoid"), *helpers})),
        instances=_instances(options),
        vdd=_vdd(options),
        drivers=drivers,
        layout=options.layout,
    )


def _nodes(options: Options, name: str) -> list[int]:
    words = options.words(name)
    for word in words:
        if not re.fullmatch("[0-9]{1,9}", word):
            raise UsageError(
                f"--{name}: `{word}` is not a node number", hint="write 708 or 708,717"
            )
        if not chip.is_node(int(word)):
            raise UsageError(
                f"--{name}: there is no node {int(word):03}",
                hint="node yxx is in row y, from 0 to 7, and column xx, from 00 to 17",
            )
    return [int(word) for word in words]


def _instances(options: Options) -> int | Literal["max"]:
    if (options.text("instances") or "").lower() == "max":
        return "max"
    try:
        return options.number("instances", least=1, most=len(chip.IO_NODES)) or 1
    except UsageError as error:
        raise UsageError(
            f"{error.message}, or `max`", hint="each instance needs an I/O node of its own"
        ) from None


def _vdd(options: Options) -> float:
    text = options.text("vdd")
    if text is None:
        return VOLTAGES[0]
    if re.fullmatch(r"[0-9](\.[0-9]*)?", text) and float(text) in VOLTAGES:
        return float(text)
    raise UsageError(f"--vdd must be one of {', '.join(map(str, VOLTAGES))}")
