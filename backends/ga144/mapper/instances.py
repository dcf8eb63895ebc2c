"""Finds a plan for each instance: one, as the objective asks, or several side by side."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil

from dfc.backends.ga144.chip import IO_NODES, NODES
from dfc.backends.ga144.mapper import estimate
from dfc.backends.ga144.mapper.candidates import Catalogue
from dfc.backends.ga144.mapper.layout import Instance, record_of, take_up
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.race import AMBITIONS, Race
from dfc.backends.ga144.mapper.region import find_region, region_around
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
    region = find_region(settings)
    room = region.room(settings)
    if settings.optimize != "nodes":
        return [Race(catalogue(room), region, settings, progress).run()]

    def within(most: int, done: float) -> Instance:
        limited = replace(settings, max_nodes=most)
        return Race(small, region, limited, _part(progress, done, done + 0.2)).run(polishes=False)

    small, need = _need(catalogue, room)
    best, most = None, min(need, room)
    while best is None:
        try:
            best = within(most, 0.1)
        except CompileError:
            if most == room:
                raise
            most = min(room, ceil(1.2 * most))
    with suppress(CompileError):
        while True:
            best = within(best.plan.score().nodes - 1, 0.6)
    return [best]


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

    def fill(tiles: Sequence[Tile]) -> list[Instance]:
        area = area_of(tiles)
        return _fill(tiles, small if area < 2 * need else catalogue(area), settings, progress)

    progress("seating the instances", 0.05)
    if isinstance(count := settings.instances, int):
        tiles = largest_tiles(settings, count, ceil(_LUCKIEST * need), enough)
        with suppress(CompileError):
            if tiles:
                return fill(tiles)
        raise CompileError(
            f"{count} instances do not fit the chip: each needs about {need} nodes or more, "
            "in a rectangle with an I/O node of its own",
            span=small.graph.span,
            hint="ask for fewer, or for `--instances max`; a higher --effort may fit more",
        )
    while need <= room and (count := most_tiles(settings, need)) > 1:
        tiles = largest_tiles(settings, count, need, enough)
        with suppress(CompileError):
            if tiles:
                return fill(tiles)
        need = area_of(tiles) + 1 if tiles else need + 1
    alone = replace(settings, instances=1)
    region = find_region(alone)
    return [Race(catalogue(region.room(alone)), region, alone, progress).run()]


def _fill(
    tiles: Sequence[Tile], catalogue: Catalogue, settings: Settings, progress: Progress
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
        found = Race(catalogue, region_around(model.host, model.nodes), limited, share).run()
        for tile in tiles:
            if tile.shape == model.shape:
                moves = dict(zip(model.nodes, tile.nodes, strict=True))
                instances.append(
                    take_up(found.candidate, record_of(found).moved(moves.__getitem__))
                )
    return instances
