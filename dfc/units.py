"""Figures for people. The end of a figure's name gives its unit."""

# Largest first.
_UNITS = {
    "ns": ((1e6, "ms"), (1e3, "µs"), (1.0, "ns")),
    "nj": ((1e6, "mJ"), (1e3, "µJ"), (1.0, "nJ")),
    "mbps": ((1.0, "Mbit/s"), (1e-3, "kbit/s")),
    "v": ((1.0, "V"),),
}


def label_of(name: str) -> str:
    label, _, suffix = name.rpartition("_")
    return (label if label and suffix in _UNITS else name).replace("_", " ")


def unit_for(name: str, value: float) -> tuple[float, str]:
    """What to divide a figure of this size by, and the unit that it then has."""
    units = _UNITS.get(name.rpartition("_")[2], ((1.0, ""),))
    return next((each for each in units if value >= each[0]), units[-1])


def shown(name: str, value: float, like: float | None = None) -> str:
    """In the unit that suits the value, or that suits `like`."""
    scale, unit = unit_for(name, value if like is None else like)
    if unit:
        return (
            f"{value / scale:.4g} {unit}" if value < 1e4 * scale else f"{value / scale:.0f} {unit}"
        )
    return str(value) if isinstance(value, int) else f"{value:g}"


def more_is_better(name: str) -> bool:
    return name.endswith("_mbps")
