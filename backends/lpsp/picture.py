"""Each FU's use in one block, as bars."""

from rich.table import Table
from rich.text import Text

from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.simulate import Run

_BAR = 24


def picture(machine: Machine, block: Run) -> Table:
    table = Table("region", "unit", box=None, padding=(0, 1))
    table.add_column("commands", justify="right")
    table.add_column("busy", justify="right")
    table.add_column(no_wrap=True)

    def add(region: str, name: str, count: int, use: float) -> None:
        bar = Text("#" * round(use * _BAR), style="cyan")
        table.add_row(Text(region), name, f"{count:,}", f"{use:.0%}", bar)

    time = max(block.time_ps, 1)
    issue_time = block.commands * machine.issue_period_ps
    add(f"issue, {machine.issue_mhz:g} MHz", "", block.commands, issue_time / time)
    for region in machine.regions:
        label = f"{region.name}, {region.mhz:g} MHz"
        used = [unit for unit in region.units if unit in block.firings]
        for unit in used:
            add(label if unit is used[0] else "", unit.name, block.firings[unit], block.use(unit))
        if not used:
            table.add_row(Text(label), "off", style="dim")
    label = f"global, {machine.global_mhz:g} MHz"
    if block.crossings:
        crossing_time = block.crossings * machine.global_period_ps / machine.global_results
        add(label, "crossings", block.crossings, crossing_time / time)
    else:
        table.add_row(label, "off", style="dim")
    return table
