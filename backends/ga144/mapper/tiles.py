"""Divides the chip among instances. CP-SAT gives each a rectangle with an I/O node in it, and uses
few shapes, since each shape needs a search of its own."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from ortools.sat.python import cp_model

from dfc.backends.ga144.machine.chip import COLUMNS, IO_NODES, NODES, ROWS
from dfc.backends.ga144.mapper.tuning import TUNING, Instances, Tuning
from dfc.backends.ga144.settings import Settings
from dfc.compiler.solver import repeatable_solver


class Shape(NamedTuple):
    """Turned and mirrored, all tiles of one shape are the same."""

    height: int
    width: int
    host: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Tile:
    shape: Shape
    nodes: tuple[int, ...]  # row by row, as they lie in the shape

    @property
    def host(self) -> int:
        return self.nodes[self.shape.host[0] * self.shape.width + self.shape.host[1]]


def most_tiles(settings: Settings, area: int, tuning: Tuning = TUNING) -> int:
    """How many instances of `area` nodes the chip has room for."""
    return len(_solve(settings, area, None, tuning.instances))


def largest_tiles(
    settings: Settings, count: int, least: int, enough: int, tuning: Tuning = TUNING
) -> list[Tile]:
    """`count` tiles, as large as they can all be up to `enough` nodes, or none at all if
    they cannot all have `least`."""
    largest = min(max(enough, least), (len(NODES) - len(settings.avoid)) // count)
    areas = {h * w for h, w in product(range(1, ROWS + 1), range(1, COLUMNS + 1))}
    for area in sorted({a for a in areas if least <= a <= largest} | {least}, reverse=True):
        if area <= largest and (tiles := _solve(settings, area, count, tuning.instances)):
            return tiles
    return []


def _tiles(settings: Settings, area: int, tuned: Instances) -> Iterator[Tile]:
    hosts = set(settings.io or IO_NODES)
    for height, width in product(range(1, ROWS + 1), range(1, COLUMNS + 1)):
        # Routes in a thin tile are long, and its tables are in their way.
        thin = (
            min(height, width) < min(3, area // 4)
            or max(height, width) > tuned.tile_aspect * min(height, width) + 1
        )
        if thin or not area <= height * width <= tuned.tile_spare * area + 1:
            continue
        for top, left in product(range(ROWS - height + 1), range(COLUMNS - width + 1)):
            grid = [[100 * (top + r) + left + c for c in range(width)] for r in range(height)]
            nodes = {node for row in grid for node in row}
            for host in sorted(hosts & nodes) if nodes.isdisjoint(settings.avoid) else ():
                yield min((_tile(view, host) for view in _views(grid)), key=lambda t: t.shape)


def _views(grid: list[list[int]]) -> Iterator[list[list[int]]]:
    for turned in (grid, [list(column) for column in zip(*grid, strict=True)]):
        for rows in (turned, turned[::-1]):
            yield rows
            yield [row[::-1] for row in rows]


def _tile(grid: list[list[int]], host: int) -> Tile:
    nodes = tuple(node for row in grid for node in row)
    return Tile(Shape(len(grid), len(grid[0]), divmod(nodes.index(host), len(grid[0]))), nodes)


def _solve(settings: Settings, area: int, count: int | None, tuned: Instances) -> list[Tile]:
    """`count` tiles of few shapes; without it, as many as there can be."""
    tiles = list(_tiles(settings, area, tuned))
    model = cp_model.CpModel()
    chosen = [model.new_bool_var("") for _ in tiles]
    claims = defaultdict(list)
    for tile, choice in zip(tiles, chosen, strict=True):
        for node in tile.nodes:
            claims[node].append(choice)
    for choices in claims.values():
        model.add_at_most_one(choices)
    if count is None:
        model.maximize(cp_model.LinearExpr.sum(chosen))
    else:
        model.add(cp_model.LinearExpr.sum(chosen) == count)
        used = {shape: model.new_bool_var("") for shape in sorted({tile.shape for tile in tiles})}
        for tile, choice in zip(tiles, chosen, strict=True):
            model.add_implication(choice, used[tile.shape])
        # Of as few shapes, the squarer are better.
        costs = [100 + shape.width - shape.height for shape in used]
        model.minimize(cp_model.LinearExpr.weighted_sum(list(used.values()), costs))
    solver = repeatable_solver(tuned.solver_work, 0)
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return []
    return [tile for tile, choice in zip(tiles, chosen, strict=True) if solver.value(choice)]
