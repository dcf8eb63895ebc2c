"""Draws the used part of the chip for a terminal, as it lies in the data book: row 7 on top."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, product
from string import ascii_lowercase, ascii_uppercase

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from dfc.backends.ga144.machine.chip import RAM_WORDS
from dfc.backends.ga144.machine.image import Image
from dfc.compiler.errors import printable

# Eighteen of the narrowest cells, with a space between each two, take 71 columns.
_NARROWEST, _WIDEST = 3, 16
_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")
_MARKS = {"host": "I/O", "table": "#", "memory": "=", "relay": "~"}
_LINES_PER_CELL = 3


@dataclass(frozen=True, slots=True)
class Grid:
    """A rich renderable: each used node's number, layers (busiest first) and words of RAM.

    It spells layers out if there is room, and else gives each a letter.
    """

    image: Image

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        nodes = self.image.nodes
        hosts = {host.node for instance in self.image.instances for host in instance}
        used = {*nodes, *hosts}
        if not used:
            return
        rows = range(max(used) // 100, min(used) // 100 - 1, -1)
        columns = range(min(n % 100 for n in used), max(n % 100 for n in used) + 1)
        room = min(max((options.max_width + 1) // len(columns) - 1, _NARROWEST), _WIDEST)

        names = list(dict.fromkeys(name for n in sorted(nodes) for name in nodes[n].layers))
        styles = {name: _COLOURS[i % len(_COLOURS)] for i, name in enumerate(names)}
        labels = {name: name for name in names}
        spelled = all(self._layers(n, labels, styles, " ").cell_len < room for n in nodes)
        if not spelled:
            labels = dict(zip(names, _letters(), strict=False))
        separator = " " if spelled or len(names) > 2 * len(ascii_uppercase) else ""
        middles = {n: self._layers(n, labels, styles, separator) for n in nodes}
        width = min(room, 1 + max([_NARROWEST, *(text.cell_len for text in middles.values())]))

        for row in rows:
            cells = [self._cell(100 * row + column, hosts, middles) for column in columns]
            for line in range(_LINES_PER_CELL):
                for cell in cells:
                    cell[line].truncate(width, overflow="ellipsis", pad=True)
                text = Text(" ").join(cell[line] for cell in cells)
                text.rstrip()
                yield text
            yield Text()

        roles = {"host", *(node.role for node in nodes.values())}
        marks = ", ".join(f"{mark} {role}" for role, mark in _MARKS.items() if role in roles)
        yield Text(f"node, layers, words used of {RAM_WORDS}; {marks}", style="dim")
        if not spelled:
            entries = (Text.assemble((labels[n], styles[n]), ":", printable(n)) for n in names)
            yield Text("  ").join(entries)

    def _layers(
        self, number: int, labels: Mapping[str, str], styles: Mapping[str, str], separator: str
    ) -> Text:
        node = self.image.nodes[number]
        parts = (Text(printable(labels[name]), style=styles[name]) for name in node.layers)
        return Text(_MARKS.get(node.role, "")) + Text(separator).join(parts)

    def _cell(self, number: int, hosts: set[int], middles: Mapping[int, Text]) -> list[Text]:
        title = Text(f"{number:03}", style="bold")
        if number in hosts:
            return [title, Text.assemble((_MARKS["host"], "reverse")), Text()]
        if number in middles:
            return [title, middles[number], Text(str(len(self.image.nodes[number].ram)), "dim")]
        return [Text(" .", style="dim"), Text(), Text()]


def _letters() -> Iterator[str]:
    for length in count(1):
        yield from map("".join, product(ascii_uppercase + ascii_lowercase, repeat=length))
