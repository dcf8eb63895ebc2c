"""Writes traces for other tools, as they are made, with the inputs that vary and the results."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.errors import UsageError
from dfc.compiler.ir.graph import Port
from dfc.compiler.ir.values import to_bytes
from dfc.leakage.cpa import Batch
from dfc.storage.checksums import blank_checksum
from dfc.storage.outputs import Guard, file_proof

Row = tuple[NDArray[np.float32], dict[str, bytes]]

FORMAT = "dfc-traces/1"
_KIND = "traces"
_FORMAT_ARRAY = "dfc_format"
_TAKEN = (_FORMAT_ARRAY, "traces", "times_ns", "result")


def check_export(path: Path, guard: Guard) -> None:
    if path.suffix.lower() not in (".npz", ".trs"):
        raise UsageError(f"cannot export to {path}", hint="name a file that ends in .npz or .trs")
    if path.suffix.lower() == ".trs" and not find_spec("trsfile"):
        raise UsageError(".trs files need trsfile", hint="install it with `pip install trsfile`")
    guard.check(path, file_proof(_KIND), "export to another name")


def export(
    path: Path,
    batches: Iterable[Batch],
    count: int,
    ports: Sequence[Port],
    times_ns: NDArray[np.float64],
    rate: float,
    guard: Guard,
) -> None:
    """`ports` are the inputs that vary, and then the result."""
    *inputs, result = ports
    # No name in a program has a dot.
    names = [*(f"input.{p.name}" if p.name in _TAKEN else p.name for p in inputs), "result"]

    def rows() -> Iterator[Row]:
        for batch in batches:
            for samples, known, value in zip(
                batch.samples, batch.known, batch.results, strict=True
            ):
                data = [*(to_bytes(p, known[p.name]) for p in inputs), to_bytes(result, value)]
                yield samples, dict(zip(names, data, strict=True))

    with guard.private_draft(path, _KIND) as draft:
        if path.suffix.lower() == ".npz":
            _write_npz(draft, rows(), count, times_ns)
        else:
            _write_trs(draft, rows(), rate)


def _write_npz(path: Path, rows: Iterable[Row], count: int, times_ns: NDArray[np.float64]) -> None:
    columns: dict[str, bytearray] = defaultdict(bytearray)
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = blank_checksum(_KIND).encode()

        def member(name: str) -> IO[bytes]:
            # A bare ZipInfo has no date, so the same traces give the same file.
            return archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True)

        with member(_FORMAT_ARRAY) as file:
            np.save(file, FORMAT)
        with member("times_ns") as file:
            np.save(file, times_ns)
        with member("traces") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, len(times_ns))}
            np.lib.format.write_array_header_1_0(file, header)
            for samples, data in rows:
                file.write(samples.astype("<f4").tobytes())
                for name, value in data.items():
                    columns[name] += value
        for name, column in columns.items():
            with member(name) as file:
                np.save(file, np.frombuffer(column, np.uint8).reshape(count, len(column) // count))


def _write_trs(path: Path, rows: Iterable[Row], rate: float) -> None:
    from trsfile import Header, SampleCoding, Trace, trs_open
    from trsfile.parametermap import TraceParameterMap, TraceSetParameterMap
    from trsfile.traceparameter import ByteArrayParameter, StringParameter

    headers = {
        Header.DESCRIPTION: FORMAT,
        Header.LABEL_X: "s" if rate else "steps",
        Header.SCALE_X: 1e-6 / rate if rate else 1.0,
        Header.LABEL_Y: "bits",
        Header.TRACE_SET_PARAMETERS: TraceSetParameterMap(
            {"dfc_checksum": StringParameter(blank_checksum(_KIND))}
        ),
    }
    with trs_open(str(path), "w", engine="TrsEngine", headers=headers) as file:
        for samples, data in rows:
            parameters = {name: ByteArrayParameter(value) for name, value in data.items() if value}
            file.append(Trace(SampleCoding.FLOAT, samples, TraceParameterMap(parameters), title=""))
