"""The LPSP as the driver sees it: the code generator, checker, simulator and formats, joined up."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from dfc.backends.lpsp.design_space import variations
from dfc.backends.lpsp.machine import simulate
from dfc.backends.lpsp.machine.check import check
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.description_file import (
    BUNDLED,
    bundled_machine,
    parse_machine,
    to_toml,
)
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.image_file import from_json, to_binary, to_json
from dfc.backends.lpsp.machine.isa import stored_words
from dfc.backends.lpsp.machine.listing import listing
from dfc.backends.lpsp.machine.tracing import tracer
from dfc.plugin import (
    Backend,
    Choice,
    Dump,
    Figures,
    FileOption,
    Graph,
    Model,
    Option,
    Options,
    Progress,
    Runner,
    Session,
    Signature,
    Simulation,
    Subject,
    TextFile,
    Tracer,
)


@dataclass(frozen=True, slots=True)
class Settings:
    options: Options
    machine: Machine
    shuffle: int | None


class LPSP(Backend[Image, Settings]):
    description = (
        "GALS-LPSP: a dataflow processor in six clock regions, run by tagged move-commands"
    )
    options = (
        FileOption(
            "machine",
            "FILE",
            f"A machine description in TOML, or a bundled one: {', '.join(BUNDLED)}.",
            bundled=BUNDLED,
        ),
        Option("shuffle", "SEED", "Emit another valid order of the same commands."),
    )
    takes_structure = True
    stages = ("unroll", "repeats", "simplify", "legal", "selected", "listing")
    suffixes = (".lpsp", ".bin", ".html")
    figures_heading = "model time"
    tradeoffs = ("buffer_entries", "cold_latency_ns", "latency_ns")

    def settings(self, options: Options) -> Settings:
        file = options.file("machine")
        machine = parse_machine(file.text, file.name) if file else bundled_machine()
        return Settings(options, machine, options.number("shuffle"))

    def compile(self, graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> Image:
        # Running an image needs none of the code generator, whose solver is slow to import.
        from dfc.backends.lpsp.compile import compile_graph

        effort, seed = settings.options.effort, settings.options.seed
        return compile_graph(
            graph, settings.machine, effort, seed, settings.shuffle, progress, dump
        )

    def check(self, image: Image, settings: Settings) -> tuple[Sequence[str], Sequence[str]]:
        return check(image)

    def signature(self, image: Image) -> Signature:
        return image.signature

    def simulate(self, image: Image, sessions: Sequence[Session], seed: int) -> Simulation:
        results, times = simulate.run(image, sessions, seed)
        return Simulation(results, tuple(times))

    def open_session(
        self, image: Image, once: Mapping[str, int], seed: int
    ) -> AbstractContextManager[Runner]:
        simulator = simulate.Simulator(image, seed)
        simulator.session(once)
        return nullcontext(lambda blocks: map(simulator.result_of, blocks))

    def tracer(self, image: Image, model: Model, session: Session) -> Tracer:
        return tracer(image, model, session)

    def figures(self, image: Image, settings: Settings, session: Session) -> Figures:
        setup, block = simulate.measure(image)
        result = image.signature.result
        # The host starts a block only when the one before has ended.
        throughput = result.count * result.width * 1000 / block.time_ns if block.time_ps else 0.0
        return {
            "cold_latency_ns": (setup.time_ps + block.time_ps) / 1000,
            "latency_ns": block.time_ns,
            "lower_bound_ns": round(image.lower_bound_ns, 3),
            "throughput_mbps": round(throughput, 6),
            "commands": block.commands,
            "crossings": block.crossings,
            "parallelism": round(block.parallelism, 3),
            "store_words": sum(map(stored_words, image.routines)),
            "buffer_entries": image.machine.entries,
        }

    def picture(self, image: Image) -> object:
        from dfc.backends.lpsp.picture import picture

        return picture(image.machine, simulate.measure(image)[1])

    def write(self, image: Image, source: Mapping[str, object]) -> str:
        return to_json(image, source)

    def read(self, text: str, file_name: str) -> Image:
        return from_json(text, file_name)

    def files(
        self, image: Image, settings: Settings, subject: Subject
    ) -> Mapping[str, str | bytes]:
        from dfc.backends.lpsp.report import report_html

        page = report_html(image, subject)
        return {".lpsp": listing(image), ".bin": to_binary(image), ".html": page}

    def choices(self, options: Options, graph: Graph) -> Iterator[Choice]:
        for machine in variations(self.settings(options).machine):
            yield {"machine": TextFile(f"{machine.name}.toml", to_toml(machine))}

    def listing(self, image: Image) -> str:
        return listing(image)
