"""The GA144 as the driver sees it: the mapper, checker, simulator and file formats, joined up."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict

from dfc.backends.ga144.board import bench, device, emulator, program, replay, wire
from dfc.backends.ga144.design_space import choices_within
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.changes import describe_changes
from dfc.backends.ga144.machine.check import check
from dfc.backends.ga144.machine.disassembler import listing
from dfc.backends.ga144.machine.ga_source import ga_source
from dfc.backends.ga144.machine.image import Image
from dfc.backends.ga144.machine.image_file import from_json, to_json
from dfc.backends.ga144.machine.rules import signature_of
from dfc.backends.ga144.machine.supply import at_supply, supply_notes
from dfc.backends.ga144.machine.tracing import tracer
from dfc.backends.ga144.settings import OPTIONS, Settings, settings_of
from dfc.compiler.ir.graph import Graph, Signature
from dfc.compiler.ir.values import Session
from dfc.compiler.target.options import Json, Options, TextFile
from dfc.compiler.target.protocol import (
    Backend,
    Choice,
    Device,
    Dump,
    Figures,
    Link,
    Model,
    Probe,
    Progress,
    Runner,
    Simulation,
    Subject,
    Tracer,
)


class GA144(Backend[Image, Settings]):
    description = "GreenArrays GA144: 144 F18A nodes, each with 64 words of 18 bits"
    options = OPTIONS
    objectives = ("latency", "throughput", "energy", "nodes")
    takes_structure = True
    stages = (
        *("unroll", "repeats", "simplify", "carries", "state-bits", "bitslice", "legalise"),
        *("recurrences", "routine", "atoms", "plan", "listing"),
    )
    suffixes = (".ga", ".boot", ".html")
    has_checksums = True
    has_lazy_device = True

    def settings(self, options: Options) -> Settings:
        return settings_of(options)

    def compile(self, graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> Image:
        # Running an image needs none of the mapper, whose solver is slow to import.
        from dfc.backends.ga144.compile import compile_graph

        return compile_graph(graph, settings, progress, dump)

    def check(self, image: Image, settings: Settings) -> tuple[Sequence[str], Sequence[str]]:
        return check(image, settings)

    def first_wrong_layer(self, image: Image, graph: Graph | None) -> str | None:
        return describe_changes(image, graph)

    def changes(self, image: Image) -> str | None:
        return describe_changes(image, None)

    def signature(self, image: Image) -> Signature:
        return signature_of(image)

    def simulate(self, image: Image, sessions: Sequence[Session], seed: int) -> Simulation:
        run = simulate.run(image, sessions, seed=seed)
        return Simulation(run.results, (run.session_times, run.block_times))

    def open_session(
        self, image: Image, once: Mapping[str, int], seed: int
    ) -> AbstractContextManager[Runner]:
        return nullcontext(simulate.open_session(image, once, seed))

    def tracer(self, image: Image, model: Model, session: Session) -> Tracer:
        return tracer(image, model, session)

    def figures(self, image: Image, settings: Settings, session: Session) -> Figures:
        figures = asdict(at_supply(simulate.measure(image, session), settings.vdd))
        figures["instances"] = len(image.instances)
        figures["supply_v"] = settings.vdd
        return {name: round(value, 6) for name, value in figures.items()}

    def picture(self, image: Image) -> object:
        from dfc.backends.ga144.grid import Grid

        return Grid(image)

    def write(self, image: Image, source: Mapping[str, object]) -> str:
        return to_json(image, source)

    def read(self, text: str, file_name: str) -> Image:
        return from_json(text, file_name)

    def files(
        self, image: Image, settings: Settings, subject: Subject
    ) -> Mapping[str, str | bytes]:
        from dfc.backends.ga144.report import report_html

        return {
            ".ga": ga_source(image, program.driver_nodes(image, settings)),
            **program.boot_file(image, settings),
            ".html": report_html(image, settings.vdd, subject),
        }

    def notes(self, image: Image, settings: Settings) -> Iterable[str]:
        return (*program.notes(image, settings), *supply_notes(settings.vdd))

    def choices(self, options: Options, graph: Graph) -> Iterable[Choice]:
        return choices_within(settings_of(options))

    def layout(self, image: Image) -> Json:
        return image.layout

    def connect(
        self, image: Image, link: Link, progress: Progress
    ) -> AbstractContextManager[Device]:
        return device.connect(image, link, progress)

    def emulate(
        self, baud: int | None, announce: Callable[[str], None], log: Callable[[str], None]
    ) -> None:
        emulator.serve(wire.checked_baud(baud), announce, log)

    def run_assembly(self, source: TextFile, probe: Probe) -> Iterable[str]:
        return bench.run_source(source, probe)

    def listing(self, image: Image) -> str:
        return listing(image)

    def stream_listing(self, stream: bytes, file_name: str) -> str:
        return listing(Image(replay.read_stream(stream, file_name), ()))
