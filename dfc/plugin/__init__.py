"""All that a back end may import from dfc. docs/backends.md describes each name."""

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import needed
from dfc.compiler.errors import (
    CompileError,
    DeviceError,
    ImageError,
    SimulationError,
    Span,
    UsageError,
)
from dfc.compiler.ir.graph import (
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
from dfc.compiler.ir.loop_tree import LoopTree, Repeat, find_loops, leaves, runs, tree_text
from dfc.compiler.ir.printing import graph_text
from dfc.compiler.ir.rewrite import Rewriter, rewrite
from dfc.compiler.ir.routine import Access, Instruction, Routine, routine_text
from dfc.compiler.ir.semantics import evaluate
from dfc.compiler.ir.values import Session, input_words, number_of
from dfc.compiler.passes.bitslice import bitslice
from dfc.compiler.passes.legalise import legalise_arithmetic as expand
from dfc.compiler.passes.long_loops import BUDGET as LOOP_BUDGET
from dfc.compiler.passes.phases import split_phases as halves
from dfc.compiler.passes.repeats import find_repeats
from dfc.compiler.passes.simplify import simplify
from dfc.compiler.passes.state_bits import pack_state_bits
from dfc.compiler.passes.table_forms import table_forms
from dfc.compiler.passes.unroll import unroll
from dfc.compiler.reroll import routines
from dfc.compiler.target.documents import member, read_document, read_signature, signature_json
from dfc.compiler.target.options import FileOption, Json, Option, Options, TextFile
from dfc.compiler.target.pipeline import passed
from dfc.compiler.target.protocol import (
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
    Simulation,
    Site,
    Subject,
    Trace,
    Tracer,
    too_many_steps,
)
from dfc.compiler.target.toml import read_toml, toml_span

__all__ = [
    "LOOP_BUDGET",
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
    "runs",
    "signature_json",
    "simplify",
    "table_forms",
    "toml_span",
    "too_many_steps",
    "tree_text",
    "unroll",
    "varying",
]
