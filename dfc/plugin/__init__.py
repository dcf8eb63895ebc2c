"""All that a back end may import from dfc. docs/backends.md describes each name."""

from dfc.compiler.analysis import needed, varying
from dfc.compiler.backend import (
    MAX_STEPS,
    Backend,
    Choice,
    Device,
    Dump,
    Figures,
    Line,
    Link,
    Model,
    Probe,
    Progress,
    Runner,
    Session,
    Simulation,
    Site,
    Subject,
    Trace,
    Tracer,
    too_many_steps,
)
from dfc.compiler.bitslice import bitslice
from dfc.compiler.errors import (
    CompileError,
    DeviceError,
    ImageError,
    SimulationError,
    Span,
    UsageError,
)
from dfc.compiler.expand import expand
from dfc.compiler.graph import (
    SEAL,
    Construct,
    Graph,
    Kind,
    Op,
    Port,
    Region,
    Scope,
    Signature,
    State,
)
from dfc.compiler.interpret import input_words, number_of
from dfc.compiler.ir.loop_tree import LoopTree, Repeat, find_loops, leaves
from dfc.compiler.options import FileOption, Json, Option, Options, TextFile
from dfc.compiler.passes.phases import split_phases as halves
from dfc.compiler.passes.repeats import find_repeats
from dfc.compiler.passes.simplify import simplify
from dfc.compiler.passes.unroll import unroll
from dfc.compiler.pipeline import passed
from dfc.compiler.printing import graph_text
from dfc.compiler.rewrite import Rewriter, rewrite
from dfc.compiler.roll.routine import Access, Instruction, Routine, routine_text
from dfc.compiler.semantics import evaluate
from dfc.compiler.state_bits import pack_state_bits
from dfc.plugin.documents import member, read_document, read_signature, signature_json
from dfc.plugin.rolling import routines
from dfc.plugin.tables import table_forms
from dfc.plugin.toml import read_toml, toml_span

__all__ = [
    "MAX_STEPS",
    "SEAL",
    "Access",
    "Backend",
    "Choice",
    "CompileError",
    "Construct",
    "Device",
    "DeviceError",
    "Dump",
    "Figures",
    "FileOption",
    "Graph",
    "ImageError",
    "Instruction",
    "Json",
    "Kind",
    "Line",
    "Link",
    "LoopTree",
    "Model",
    "Op",
    "Option",
    "Options",
    "Port",
    "Probe",
    "Progress",
    "Region",
    "Repeat",
    "Rewriter",
    "Routine",
    "Runner",
    "Scope",
    "Session",
    "Signature",
    "Simulation",
    "SimulationError",
    "Site",
    "Span",
    "State",
    "Subject",
    "TextFile",
    "Trace",
    "Tracer",
    "UsageError",
    "bitslice",
    "evaluate",
    "expand",
    "find_loops",
    "find_repeats",
    "graph_text",
    "halves",
    "input_words",
    "leaves",
    "member",
    "needed",
    "number_of",
    "pack_state_bits",
    "passed",
    "read_document",
    "read_signature",
    "read_toml",
    "rewrite",
    "routine_text",
    "routines",
    "signature_json",
    "simplify",
    "table_forms",
    "toml_span",
    "too_many_steps",
    "unroll",
    "varying",
]
