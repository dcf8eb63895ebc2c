"""The GA144 as the driver sees it: the mapper, checker, simulator and file formats, joined up."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from dfc.backends.ga144 import chip, simulate
from dfc.backends.ga144.changes import describe_changes
from dfc.backends.ga144.check import check
from dfc.backends.ga144.ga_source import ga_source
from dfc.backends.ga144.image import Image
from dfc.backends.ga144.image_file import from_json, to_json
from dfc.backends.ga144.rules import signature_of
from dfc.compiler.backend import Dump, Options, Progress, Session, Simulation
from dfc.compiler.errors import UsageError
from dfc.compiler.graph import Graph, Signature


class GA144:
    description = "GreenArrays GA144: 144 F18A nodes, each with 64 words of 18 bits"
    stages: tuple[str, ...] = ("routine", "atoms", "plan", "listing")

    def compile(self, graph: Graph, options: Options, progress: Progress, dump: Dump) -> Image:
        _check_nodes(options)
        # Running an image needs none of the mapper, whose solver is slow to import.
        from dfc.backends.ga144.mapper import map_graph

        image = map_graph(graph, options, progress, dump)
        dump("listing", lambda: ga_source(image))
        return image

    def check(self, image: Image, options: Options) -> tuple[Sequence[str], Sequence[str]]:
        return check(image, options)

    def first_wrong_layer(self, image: Image, graph: Graph | None) -> str | None:
        return describe_changes(image, graph)

    def signature(self, image: Image) -> Signature:
        return signature_of(image)

    def simulate(self, image: Image, sessions: Sequence[Session], seed: int) -> Simulation:
        run = simulate.run(image, sessions, seed=seed)
        return Simulation(run.results, (run.session_times, run.block_times))

    def figures(self, image: Image, session: Session) -> Mapping[str, int | float]:
        figures = asdict(simulate.measure(image, session))
        return {name: round(value, 6) for name, value in figures.items()}

    def picture(self, image: Image) -> object:
        from dfc.backends.ga144.grid import grid

        return grid(image)

    def files(self, image: Image, source: Mapping[str, object]) -> Mapping[str, str]:
        opening, format_line, rest = to_json(image).split("\n", 2)
        source_line = f'  "source": {json.dumps(source)},'
        return {
            ".json": "\n".join([opening, format_line, source_line, rest]),
            ".ga": ga_source(image),
        }

    def read(self, text: str, file_name: str) -> Image:
        return from_json(text, file_name)


def _check_nodes(options: Options) -> None:
    for option, nodes in (("--io", options.io), ("--avoid", options.avoid)):
        for node in nodes:
            if not chip.is_node(node):
                raise UsageError(
                    f"{option}: there is no node {node:03}",
                    hint="node yxx is in row y, from 0 to 7, and column xx, from 00 to 17",
                )
    for node in options.io:
        if node not in chip.IO_NODES:
            raise UsageError(
                f"--io: node {node:03} has no pins",
                hint=f"the I/O nodes are {', '.join(f'{other:03}' for other in chip.IO_NODES)}",
            )
