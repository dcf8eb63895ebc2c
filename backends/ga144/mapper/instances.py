"""Finds a plan for each instance: one, as the objective asks, or several side by side."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from math import ceil

from dfc.backends.ga144.chip import IO_NODES, NODES
from dfc.backends.ga144.mapper import estimate
from dfc.backends.ga144.mapper.candidates import Catalogue
from dfc.backends.ga144.mapper.layout import Instance, record_of, take_up
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.race import AMBITIONS, Race
from dfc.backends.ga144.mapper.region import Region, find_region, region_around
from dfc.backends.ga144.mapper.tiles import Shape, Tile, largest_tiles, most_tiles
from dfc.backends.ga144.settings import Settings
from dfc.compiler.backend import Progress
from dfc.compiler.errors import CompileError
from dfc.compiler.graph import Graph

_LUCKIEST = 0.85  # of the least nodes; with fewer no search is worth starting
_ENOUGH = 3  # times the least nodes; more make an instance little faster


def find_instances(
    graph: Graph, goal: Goal, settings: Settings, progress: Progress
) -> list[Instance]:
    def catalogue(room: int) -> Catalogue:
        return Catalogue(graph, goal, room, AMBITIONS[settings.effort].largest)

    if settings.instances != 1:
        return _side_by_side(catalogue, settings, progress)
    return [_alone(catalogue, settings, progress)]


def _alone(
    catalogue: Callable[[int], Catalogue], settings: Settings, progress: Progress
) -> Instance:
    region = find_region(settings)
    room = region.room(settings)
    if settings.optimize == "nodes":
        return _smallest(*_need(catalogue, room), region, settings, progress)
    return Race(catalogue(room), region, settings, progress).run()


def _smallest(
    catalogue: Catalogue, need: int, region: Region, settings: Settings, progress: Progress
) -> Instance:
    """Raise the limit from `need` until a plan fits, then lower it until none does."""

    def within(most: int, done: float) -> Instance:
        limited = replace(settings, max_nodes=most)
        return Race(catalogue, region, limited, _part(progress, done, done + 0.4)).run(
            polishes=False
        )

    room = region.room(settings)
    best, most = None, min(need, room)
    while best is None:
        with suppress(CompileError) if most < room else nullcontext():
            best = within(most, 0.1)
        most = min(room, ceil(1.2 * most))
    with suppress(CompileError):
        while True:
            best = within(best.plan.score().nodes - 1, 0.5)
    return best


def _part(progress: Progress, first: float, last: float) -> Progress:
    return lambda name, done: progress(name, first + (last - first) * done)


def _need(catalogue: Callable[[int], Catalogue], room: int) -> tuple[Catalogue, int]:
    """Candidates made for as little room as can be, and the nodes that they probably need."""
    roughly = min((c.nodes for c in catalogue(room).first(1)), default=room)
    small = catalogue(min(room, ceil(roughly)))
    needs = (
        max(estimate.LEAST_SHARE * c.nodes, estimate.fewest_nodes(c.problem))
        for c in small.first(3)
    )
    return small, ceil(min(needs, default=room))


def _side_by_side(
    catalogue: Callable[[int], Catalogue], settings: Settings, progress: Progress
) -> list[Instance]:
    hosts = len({*(settings.io or IO_NODES)} - {*settings.avoid})
    if isinstance(settings.instances, int) and hosts < settings.instances:
        raise CompileError(
            f"{settings.instances} instances need {settings.instances} I/O nodes, "
            f"but --io and --avoid leave {hosts}",
            hint="name more with --io, or leave it out",
        )
    room = settings.max_nodes or len(NODES)
    small, need = _need(catalogue, room)
    need = min(need, room)
    enough = min(room, _ENOUGH * need + 6)

    def area_of(tiles: Sequence[Tile]) -> int:
        return min(room, *(len(tile.nodes) for tile in tiles))

    def fill(tiles: Sequence[Tile]) -> list[Instance] | None:
        """None if the tiles are too small. If --max-nodes is, the race's own refusal says so."""
        area = area_of(tiles)
        cramped = area < 2 * need or settings.optimize == "nodes"
        with suppress(CompileError) if area < room else nullcontext():
            return _fill(tiles, small if cramped else catalogue(area), need, settings, progress)
        return None

    progress("seating the instances", 0.05)
    if isinstance(count := settings.instances, int):
        tiles = largest_tiles(settings, count, ceil(_LUCKIEST * need), enough)
        if tiles and (instances := fill(tiles)):
            return instances
        limits = ", or ease --io and --avoid" if settings.io or settings.avoid else ""
        raise CompileError(
            f"{count} instances do not fit the chip: each needs about {need} nodes or more, "
            "in a rectangle that has an I/O node of its own and no avoided node",
            span=small.graph.span,
            hint=f"ask for fewer or for `--instances max`{limits}; a higher --effort may fit more",
        )
    count = len(IO_NODES)
    while (count := min(count, most_tiles(settings, need))) > 1:
        if not (tiles := largest_tiles(settings, count, need, enough)):
            count -= 1
        elif instances := fill(tiles):
            return instances
        else:
            need = area_of(tiles) + 1
    return [_alone(catalogue, replace(settings, instances=1), progress)]


def _fill(
    tiles: Sequence[Tile], catalogue: Catalogue, need: int, settings: Settings, progress: Progress
) -> list[Instance]:
    """Search the first tile of each shape, the smallest first, and copy its plan to the others."""
    models: dict[Shape, Tile] = {}
    for tile in sorted(tiles, key=lambda tile: len(tile.nodes)):
        models.setdefault(tile.shape, tile)
    instances = []
    for number, model in enumerate(models.values()):
        limited = replace(
            settings, max_nodes=min(settings.max_nodes or len(NODES), len(model.nodes))
        )
        share = _part(progress, number / len(models), (number + 1) / len(models))
        region = region_around(model.host, model.nodes)
        if settings.optimize == "nodes":
            found = _smallest(catalogue, need, region, limited, share)
        else:
            found = Race(catalogue, region, limited, share).run()
        for tile in tiles:
            if tile.shape == model.shape:
                moves = dict(zip(model.nodes, tile.nodes, strict=True))
                instances.append(
                    take_up(found.candidate, record_of(found).moved(moves.__getitem__))
                )
    return instances
