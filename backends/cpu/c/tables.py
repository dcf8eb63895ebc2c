"""The constant tables of one file. Each is stored once, in the narrowest type that holds it."""

from textwrap import fill

from dfc.backends.cpu.c.body import Body, Node, Role
from dfc.backends.cpu.program import LIMB, limbs_in


def entry_bytes(largest: int) -> int:
    bits = largest.bit_length()
    return 1 if bits <= 8 else 2 if bits <= 16 else limbs_in(bits) * LIMB // 8


class Tables:
    def __init__(self) -> None:
        self._names: dict[tuple[int, ...], str] = {}
        self._ones: dict[str, int] = {}

    def read(self, body: Body, entries: tuple[int, ...], index: Node) -> Node:
        """Each entry fits a limb, and the index is in range."""
        if len(set(entries)) == 1:
            return body.number(entries[0])
        if index.number is not None:
            return body.number(entries[index.number])
        if entries not in self._names:
            name = self._names[entries] = f"table{len(self._names)}"
            self._ones[name] = 0
            for entry in entries:
                self._ones[name] |= entry
        name = self._names[entries]
        cast = "(uint32_t)" * (self._ones[name] >> 16 == 0)
        return body.add(Role.VALUE, f"{cast}{name}[{{0}}]", index, ones=self._ones[name])

    def used_by(self, code: str) -> dict[str, tuple[int, ...]]:
        return {name: entries for entries, name in self._names.items() if f"{name}[" in code}


def declaration(name: str, entries: tuple[int, ...]) -> str:
    size = entry_bytes(max(entries))
    items = ", ".join(f"0x{entry:0{2 * size}x}" for entry in entries)
    rows = fill(items, 100, initial_indent="    ", subsequent_indent="    ")
    return f"static const uint{8 * size}_t {name}[{len(entries)}] = {{\n{rows}\n}};"
