"""What `dfc explore` tries on the LPSP: machines that differ a little from the user's."""

from collections.abc import Iterator
from dataclasses import replace

from dfc.backends.lpsp.machine.description import Machine, Region
from dfc.backends.lpsp.machine.description_file import bundled_machine
from dfc.backends.lpsp.machine.isa import Unit

_BUFFER_SIZES = (4, 8, 16, 32)
# Units that serve others, and so may be better placed beside them. A store's users move together.
_MOVABLE = (
    (Unit.REPLICATE,),
    (Unit.PUSHIMM,),
    (Unit.EXTRACT, Unit.COMBINE),
    (Unit.XOR2, Unit.XOR3),
    (Unit.ROL, Unit.ROR, Unit.SHL, Unit.SHR),
)


def variations(machine: Machine) -> Iterator[Machine]:
    """A unit moves only to a clock that is no faster than its own, which it is known to meet."""
    yield machine
    for entries in _BUFFER_SIZES:
        if entries != machine.entries:
            tag_bits = (entries - 1).bit_length()
            yield replace(machine, name=f"{entries}-entries", entries=entries, tag_bits=tag_bits)
    for units in _MOVABLE:
        for region in machine.regions:
            homes = [machine.region_of[unit] for unit in units]
            if region not in homes and all(region.mhz <= home.mhz for home in homes):
                yield _moved(machine, units, region)
    if len(machine.regions) > 1:
        yield _synchronous(machine)


def _moved(machine: Machine, units: tuple[Unit, ...], target: Region) -> Machine:
    regions = []
    for region in machine.regions:
        kept = tuple(unit for unit in region.units if unit not in units)
        if region is target:
            kept += units
        if kept:
            regions.append(replace(region, units=kept))
    name = f"{'-'.join(unit.name.lower() for unit in units)}-in-{target.name}"
    return replace(machine, name=name, regions=tuple(regions))


def _synchronous(machine: Machine) -> Machine:
    (region,) = bundled_machine("synchronous").regions
    mhz = min(machine.issue_mhz, *(other.mhz for other in machine.regions))
    regions = (replace(region, mhz=mhz),)
    return replace(machine, name="synchronous", regions=regions, issue_mhz=mhz, global_mhz=mhz)
