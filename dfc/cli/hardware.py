"""The commands for boards and for machine code, which a back end may support."""

import io
import re
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dfc.api import DEFAULT_TARGET
from dfc.cli import arguments as args
from dfc.cli import options as opt
from dfc.cli.saving import Force
from dfc.cli.suffixes import expect, refuse_other_code
from dfc.compiler.errors import DfcError, ImageError, UsageError
from dfc.compiler.target.options import TextFile
from dfc.compiler.target.protocol import Probe

_PICOSECONDS = {"ns": 10**3, "us": 10**6, "ms": 10**9, "s": 10**12}
_MOST_SENT_BYTES = 1 << 20
_WAVES = "waves"


def board(target: opt.Target = None, baud: opt.Baud = None) -> None:
    """Emulate a board on a pseudo-terminal, until interrupted. The first line names its device."""
    from dfc.targets import load_backend

    load_backend(target or DEFAULT_TARGET).emulate(
        baud,
        announce=lambda device: print(device, flush=True),
        log=lambda line: print(line, file=sys.stderr, flush=True),
    )


def sim(
    file: Annotated[Path, Argument(metavar="FILE.ga", help="Assembly source.")],
    trace: Annotated[
        list[str] | None, Option(metavar="NODE[,NODE]", help="List all that these nodes do.")
    ] = None,
    vcd: Annotated[
        Path | None, Option(metavar="FILE.vcd", help="Write port traffic and node activity.")
    ] = None,
    force: Force = False,
    until: Annotated[str, Option(metavar="TIME", help="Stop at this simulated time.")] = "10ms",
    send: Annotated[
        Path | None, Option(metavar="FILE", help="Bytes to send down the serial line.")
    ] = None,
    baud: opt.Baud = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**31 - 1, help="Seeds the noise.")] = 0,
    target: opt.Target = None,
) -> None:
    """Run assembly source on the simulated chip."""
    from dfc.storage import files
    from dfc.storage.checksums import blank_checksum
    from dfc.storage.outputs import Guard, file_proof
    from dfc.targets import load_backend

    expect(file, "F18A source", ".ga")
    source = TextFile(str(file), files.read_stored(file, "assembly source"))
    sent = files.read_bytes(send, "sent", most=_MOST_SENT_BYTES) if send else b""
    traced = tuple(word for text in trace or () for word in re.split(r"[,\s]+", text) if word)
    waves = io.StringIO()
    probe = Probe(traced, waves if vcd else None, _picoseconds(until), sent, baud, seed)
    guard = Guard(tuple(filter(None, (file, send))), force=force)
    if vcd:
        guard.check(vcd, file_proof(_WAVES), "give --vcd another name")
    else:
        args.refuse("a run without --vcd", force=force)
    try:
        for line in load_backend(target or DEFAULT_TARGET).run_assembly(source, probe):
            print(line)
    finally:
        # What led up to a fault is what one most wants to see.
        if vcd and waves.tell():
            # The words that cross the ports may be a key.
            with guard.private_draft(vcd, _WAVES) as draft:
                comment = f"$comment {blank_checksum(_WAVES)} $end\n"
                draft.write_text(comment + waves.getvalue(), "utf-8")


def disasm(
    file: Annotated[
        str, Argument(metavar="IMAGE.json|FILE.boot", help="An image or a boot stream.")
    ],
    target: opt.Target = None,
) -> None:
    """List the code and the start state in an image or a boot stream."""
    from dfc.storage.files import read_bytes
    from dfc.targets import load_backend

    if args.is_image(file):
        loaded = args.image(file, target)
        text = loaded.backend.listing(loaded.image)
    else:
        wanted = "an image or a boot stream"
        expect(file, wanted, ".boot", ".bin")
        stream = read_bytes(Path(file), "a boot stream")
        backend = load_backend(target or DEFAULT_TARGET)
        try:
            text = backend.stream_listing(stream, file)
        except DfcError as error:
            refuse_other_code(file, stream, wanted)
            if isinstance(error, ImageError) and not file.lower().endswith(".boot"):
                # Bare machine code does not say whose it is.
                error.hint = f"another machine's code needs its own tools; otherwise {error.hint}"
            raise
    print(text.rstrip("\n"))


def _picoseconds(text: str) -> int:
    found = re.fullmatch(
        r"([0-9]{1,6}(?:\.[0-9]{1,9})?) ?([num]?s)", text.lower().replace("µ", "u")
    )
    if not found:
        raise UsageError(
            "--until needs a time with its unit", hint="write 500ns, 20us, 1.5ms or 1s"
        )
    return int(Decimal(found[1]) * _PICOSECONDS[found[2]])
