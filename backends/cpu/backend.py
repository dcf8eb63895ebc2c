"""The targets `c` and `rv32`. dfc imports this to list targets, so the rest loads when needed."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, ClassVar

from dfc import plugin as p
from dfc.backends.cpu.extras import require, require_all
from dfc.backends.cpu.hardware.machine import fitted_keys, machine_text
from dfc.backends.cpu.program import CpuProgram, program_json, read_program, with_loops
from dfc.backends.cpu.settings import MACHINE, OPTIONS, Settings, settings_of

if TYPE_CHECKING:
    from dfc.backends.cpu.c.source import Code
    from dfc.backends.cpu.cross import Binary
    from dfc.backends.cpu.emulator import Core

VERSION = 2  # version 1 spells out every turn of a loop

_LATER_STAGES = ("repeats", "simplify", "state-bits", "bitslice", "plan", "program", "c")


@dataclass(frozen=True)
class Image:
    program: CpuProgram
    binary: "Binary | None" = None  # for rv32
    notes: tuple[str, ...] = ()  # about its machine

    @cached_property
    def code(self) -> "Code":
        from dfc.backends.cpu.c.source import code_of

        return code_of(self.program)

    @cached_property
    def executable(self) -> bytes:
        from dfc.backends.cpu.host import build_for_host

        return build_for_host(self.code)


class _Cpu(p.Backend[Image, Settings]):
    target: ClassVar[str]
    takes_structure = True
    suffixes: tuple[str, ...] = (".c", ".h")

    def settings(self, options: p.Options) -> Settings:
        return settings_of(options)

    def compile(
        self, graph: p.Graph, settings: Settings, progress: p.Progress, dump: p.Dump
    ) -> Image:
        from dfc.backends.cpu.compile import compile_graph

        return Image(compile_graph(graph, settings, progress, dump))

    def signature(self, image: Image) -> p.Signature:
        return image.program.signature

    def write(self, image: Image, source: Mapping[str, object]) -> str:
        members: dict[str, object] = {"format": f"dfc-{self.target}/{VERSION}", "source": source}
        if image.binary:
            members |= {"notes": image.notes, "binary": image.binary.data.hex()}
        members |= {"program": program_json(image.program)}
        lines = (f'"{k}": {json.dumps(v, separators=(",", ":"))}' for k, v in members.items())
        return "{" + ",\n ".join(lines) + "}\n"

    def read(self, text: str, file_name: str) -> Image:
        with p.read_document(text, file_name, f"dfc-{self.target}", VERSION) as document:
            program = read_program(p.member(document, "program", dict))
            if document["format"] == f"dfc-{self.target}/1":
                program = with_loops(program)
            image = self._complete(Image(program), document)
            image.code  # noqa: B018 (steps that make no sense show only now)
            return image

    def _complete(self, image: Image, document: object) -> Image:
        if image.program.circuits:
            raise ValueError("it has layers in hardware")
        return image

    def files(self, image: Image, settings: Settings, subject: p.Subject) -> dict[str, str | bytes]:
        stem = PurePath(subject.file).stem or "image"
        return {".c": image.code.source(f"{stem}.h"), ".h": image.code.header}

    def notes(self, image: Image, settings: Settings) -> Iterator[str]:
        if image.program.indexed:
            yield "the code reads tables at indices that depend on data, which is not cache-safe"
        yield from image.notes


class C(_Cpu):
    target = "c"
    description = "Portable C99 and a header, built by the system's compiler"
    options = OPTIONS
    stages = ("unroll", *_LATER_STAGES)
    figures_heading = "size"

    def simulate(self, image: Image, sessions: Sequence[p.Session], seed: int) -> p.Simulation:
        from dfc.backends.cpu.host import process_of

        results = []
        with process_of(image.code, image.executable, seed) as process:
            for session in sessions:
                process.start_session(session.once)
                results.append([*process.run(session.blocks)])
        return p.Simulation(results, timing=None)

    @contextmanager
    def open_session(self, image: Image, once: Mapping[str, int], seed: int) -> Iterator[p.Runner]:
        from dfc.backends.cpu.host import process_of

        with process_of(image.code, image.executable, seed) as process:
            process.start_session(once)
            yield process.run

    def figures(self, image: Image, settings: Settings, session: p.Session) -> p.Figures:
        return {
            "source_lines": image.code.source("cipher.h").count("\n"),
            "table_bytes": image.code.table_bytes,
            "context_bytes": image.code.context_bytes,
        }


class RV32(_Cpu):
    target = "rv32"
    description = "That C on an emulated 32-bit RISC-V core, which may have layers in hardware"
    options = (*OPTIONS, MACHINE)
    stages = ("unroll", "extract", "hardware", *_LATER_STAGES)
    suffixes = (".c", ".h", ".bin")
    figures_heading = "emulated figures (instructions are not cycles)"
    tradeoffs = ("estimated_gates", "model_cycles")
    ranked_by = "model_cycles"

    def compile(
        self, graph: p.Graph, settings: Settings, progress: p.Progress, dump: p.Dump
    ) -> Image:
        from dfc.backends.cpu.cross import build_for_rv32

        require_all()
        image = super().compile(graph, settings, progress, dump)
        progress("cross-compiling", 0.5)
        used = {circuit.layer for circuit in image.program.circuits}
        notes = []
        if unused := [name for name in settings.machine if name not in used]:
            notes.append(
                f"the machine has layers that the cipher does not use: {', '.join(unused)}"
            )
        if fitted := [*fitted_keys({n: v for n, v in settings.machine.items() if n in used})]:
            notes.append(f"these cycles were fitted to measurements: {', '.join(fitted)}")
        return Image(image.program, build_for_rv32(image.code), tuple(notes))

    def _complete(self, image: Image, document: object) -> Image:
        from dfc.backends.cpu.cross import Binary

        notes = p.member(document, "notes", list)
        if not all(isinstance(note, str) and note.isprintable() for note in notes):
            raise ValueError("a note cannot be printed")
        binary = Binary(bytes.fromhex(p.member(document, "binary", str)))
        return replace(image, binary=binary, notes=tuple(notes))

    def core(self, image: Image, seed: int) -> "Core":
        require("unicorn")
        from dfc.backends.cpu.emulator import Core

        assert image.binary
        return Core(image.program, image.binary, image.code.context_bytes, seed)

    def simulate(self, image: Image, sessions: Sequence[p.Session], seed: int) -> p.Simulation:
        core = self.core(image, seed)
        runs = [core.run(session) for session in sessions]
        timing = tuple(tuple(counts) for _, counts in runs)
        return p.Simulation([results for results, _ in runs], timing)

    @contextmanager
    def open_session(self, image: Image, once: Mapping[str, int], seed: int) -> Iterator[p.Runner]:
        core = self.core(image, seed)
        core.run(p.Session(once, ()))
        yield core.run_on

    def figures(self, image: Image, settings: Settings, session: p.Session) -> p.Figures:
        from dfc.backends.cpu.hardware.circuits import gates_of

        assert image.binary
        _, (start, block) = self.core(image, 0).run(replace(session, blocks=session.blocks[:1]))
        return {
            "instructions": block.instructions,
            "session_instructions": start.instructions,
            "hardware_cycles": block.hardware_cycles,
            "model_cycles": block.model_cycles,
            "estimated_gates": gates_of(image.program.circuits),
            "code_bytes": image.binary.code_bytes,
            "table_bytes": image.binary.table_bytes,
            "context_bytes": image.code.context_bytes,
        }

    def files(self, image: Image, settings: Settings, subject: p.Subject) -> dict[str, str | bytes]:
        assert image.binary
        return {**super().files(image, settings, subject), ".bin": image.binary.data}

    def choices(self, options: p.Options, graph: p.Graph) -> Iterable[p.Choice]:
        from dfc.backends.cpu.hardware.ranking import variations

        require_all()
        for name, machine in variations(p.unroll(graph), self.settings(options).machine):
            yield {"machine": p.TextFile(f"{name}.toml", machine_text(machine))}
