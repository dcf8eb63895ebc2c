"""Finds a plan for each instance: one, as the objective asks, or several side by side."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from dfc.backends.ga144.machine.chip import IO_NODES, NODES
from dfc.backends.ga144.mapper import estimate
from dfc.backends.ga144.mapper.candidates import Catalogue
from dfc.backends.ga144.mapper.layout import Instance, record_of, take_up
from dfc.backends.ga144.mapper.portfolio import Portfolio
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.region import Region, find_region, region_around
from dfc.backends.ga144.mapper.tiles import Shape, Tile, largest_tiles, most_tiles
from dfc.backends.ga144.mapper.tuning import TUNING, Tuning
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Graph
from dfc.compiler.target.protocol import Progress


def find_instances(
    graph: Graph, goal: Goal, settings: Settings, progress: Progress, tuning: Tuning = TUNING
) -> list[Instance]:
    finder = _Finder(graph, goal, settings, progress, tuning)
    return [finder.alone()] if settings.instances == 1 else finder.side_by_side()


class _Finder:
    """A search that finds nothing gives back its portfolio, which can say why."""

    def __init__(
        self, graph: Graph, goal: Goal, settings: Settings, progress: Progress, tuning: Tuning
    ) -> None:
        self._graph, self._goal, self._settings = graph, goal, settings
        self._progress, self._tuning = progress, tuning

    def alone(self) -> Instance:
        settings = replace(self._settings, instances=1)
        region = find_region(settings)
        room = region.room(settings)
        if settings.optimize == "nodes":
            found = self._smallest(*self._need(room), region, settings, self._progress)
        else:
            found = self._best(self._catalogue(room), region, settings, self._progress)
        if isinstance(found, Portfolio):
            raise found.refusal()
        return found

    def side_by_side(self) -> list[Instance]:
        settings, tuning, tuned = self._settings, self._tuning, self._tuning.instances
        hosts = len({*(settings.io or IO_NODES)} - {*settings.avoid})
        if isinstance(settings.instances, int) and hosts < settings.instances:
            raise CompileError(
                f"{settings.instances} instances need {settings.instances} I/O nodes, "
                f"but --io and --avoid leave {hosts}",
                hint="name more with --io, or leave it out",
            )
        room = settings.max_nodes or len(NODES)
        small, need = self._need(room)
        need = min(need, room)
        enough = min(room, tuned.enough * need + tuned.enough_extra)

        def area_of(tiles: Sequence[Tile]) -> int:
            return min(room, *(len(tile.nodes) for tile in tiles))

        def fill(tiles: Sequence[Tile]) -> list[Instance] | None:
            """None if the tiles are too small. If --max-nodes is, the program is refused."""
            area = area_of(tiles)
            cramped = area < tuned.cramped * need or settings.optimize == "nodes"
            found = self._fill(tiles, small if cramped else self._catalogue(area), need)
            if not isinstance(found, Portfolio):
                return found
            if area == room:
                raise found.refusal()
            return None

        self._progress("placing the instances", 0.05)
        if isinstance(count := settings.instances, int):
            tiles = largest_tiles(settings, count, ceil(tuned.luckiest * need), enough, tuning)
            if tiles and (instances := fill(tiles)):
                return instances
            limits = ", or ease --io and --avoid" if settings.io or settings.avoid else ""
            raise CompileError(
                f"{count} instances do not fit the chip: each needs about {need} nodes or more, "
                "in a rectangle that has an I/O node of its own and no avoided node",
                span=self._graph.span,
                hint=f"ask for fewer or for `--instances max`{limits}; "
                "a higher --effort may fit more",
            )
        count = len(IO_NODES)
        while (count := min(count, most_tiles(settings, need, tuning))) > 1:
            if not (tiles := largest_tiles(settings, count, need, enough, tuning)):
                count -= 1
            elif instances := fill(tiles):
                return instances
            else:
                need = area_of(tiles) + 1
        return [self.alone()]

    def _catalogue(self, room: int) -> Catalogue:
        largest = self._tuning.budget(self._settings.effort).largest
        return Catalogue(self._graph, self._goal, room, largest)

    def _need(self, room: int) -> tuple[Catalogue, int]:
        """Candidates made for as little room as can be, and the nodes that they probably need."""
        roughly = min((c.nodes for c in self._catalogue(room).first(1)), default=room)
        small = self._catalogue(min(room, ceil(roughly)))
        needs = (
            max(estimate.LEAST_SHARE * c.nodes, estimate.fewest_nodes(c.problem))
            for c in small.first(self._tuning.instances.generations)
        )
        return small, ceil(min(needs, default=room))

    def _best(
        self, catalogue: Catalogue, region: Region, settings: Settings, progress: Progress
    ) -> Instance | Portfolio:
        portfolio = Portfolio(catalogue, region, settings, progress, self._tuning)
        return portfolio.run() or portfolio

    def _smallest(
        self,
        catalogue: Catalogue,
        need: int,
        region: Region,
        settings: Settings,
        progress: Progress,
    ) -> Instance | Portfolio:
        """Raise the limit from `need` until a plan fits, then lower it until none does."""

        def within(most: int, done: float) -> Instance | Portfolio:
            limited, share = replace(settings, max_nodes=most), _part(progress, done, done + 0.4)
            portfolio = Portfolio(catalogue, region, limited, share, self._tuning)
            return portfolio.run(improves=False) or portfolio

        room = region.room(settings)
        most = min(need, room)
        while isinstance(best := within(most, 0.1), Portfolio):
            if most == room:
                return best
            most = min(room, ceil(self._tuning.instances.growth * most))
        while isinstance(smaller := within(best.plan.score().nodes - 1, 0.5), Instance):
            best = smaller
        return best

    def _fill(
        self, tiles: Sequence[Tile], catalogue: Catalogue, need: int
    ) -> list[Instance] | Portfolio:
        """Search the first tile of each shape, the smallest first, and copy its plan to others."""
        settings = self._settings
        models: dict[Shape, Tile] = {}
        for tile in sorted(tiles, key=lambda tile: len(tile.nodes)):
            models.setdefault(tile.shape, tile)
        instances = []
        for number, model in enumerate(models.values()):
            limited = replace(
                settings, max_nodes=min(settings.max_nodes or len(NODES), len(model.nodes))
            )
            share = _part(self._progress, number / len(models), (number + 1) / len(models))
            region = region_around(model.host, model.nodes)
            if settings.optimize == "nodes":
                found = self._smallest(catalogue, need, region, limited, share)
            else:
                found = self._best(catalogue, region, limited, share)
            if isinstance(found, Portfolio):
                return found
            for tile in tiles:
                if tile.shape == model.shape:
                    moves = dict(zip(model.nodes, tile.nodes, strict=True))
                    instances.append(
                        take_up(found.candidate, record_of(found).moved(moves.__getitem__))
                    )
        return instances


def _part(progress: Progress, first: float, last: float) -> Progress:
    return lambda name, done: progress(name, first + (last - first) * done)
