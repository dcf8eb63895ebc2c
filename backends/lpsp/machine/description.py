"""One LPSP: its clocks, regions, networks, buffers and memories. `machine_file` reads one.

Model time is counted in whole picoseconds, and every clock has an edge at 0.

- Region 1 issues a command at an edge if its entry is free. The command is there to fire one
  issue cycle later.
- At an edge of its region, an FU that holds no result fires its oldest command whose operands have
  all arrived. The result is there `Unit.cycles` later.
- Each destination of the result is one delivery, which waits for its slot to be empty and then for
  its network's arbiter. Within a region it starts at an edge of that region and takes
  `local_cycles`. Between regions it starts at an edge of the global network, takes
  `crossing_cycles`, and is used at the first edge of the receiving region from then on.
- A slot is full from the moment that a delivery to it starts. The FU may fire again as soon as its
  last delivery has started, so an FU whose results each have one destination can fire every cycle.
- Of things that happen at the same instant, issue comes first, then deliveries, then firings.

So a chain of commands in one region of the default machine takes two cycles a command.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dfc.backends.lpsp.machine.isa import Unit


def period_ps(mhz: float) -> int:
    return round(1e6 / mhz)


@dataclass(frozen=True)
class Region:
    """FUs that share a clock and a local network."""

    name: str
    mhz: float
    units: tuple[Unit, ...]

    @property
    def period_ps(self) -> int:
        return period_ps(self.mhz)


@dataclass(frozen=True)
class Machine:
    name: str
    regions: tuple[Region, ...]  # every unit is in exactly one
    issue_mhz: float
    store_words: int  # for both programs and all subroutines: see `isa.stored_words`
    nesting: int
    local_results: int  # the deliveries that a local network starts in a cycle
    local_cycles: int
    global_mhz: float
    global_results: int
    crossing_cycles: int
    entries: int  # in each FU's buffer; the tags are 0 to entries - 1
    tag_bits: int
    memory_words: int
    sbox_entries: int

    @cached_property
    def region_of(self) -> Mapping[Unit, Region]:
        return {unit: region for region in self.regions for unit in region.units}

    @property
    def issue_period_ps(self) -> int:
        return period_ps(self.issue_mhz)

    @property
    def global_period_ps(self) -> int:
        return period_ps(self.global_mhz)

    def crosses(self, source: Unit, target: Unit) -> bool:
        return self.region_of[source] is not self.region_of[target]

    def busy_ps(self, unit: Unit, size: int) -> int:
        """From firing a command to its result."""
        return unit.cycles(size) * self.region_of[unit].period_ps

    def delivery_ps(self, source: Unit, target: Unit) -> int:
        """From a result to its arrival, at best: with no wait for an edge, a slot or a network."""
        if self.crosses(source, target):
            return self.crossing_cycles * self.global_period_ps
        return self.local_cycles * self.region_of[source].period_ps
