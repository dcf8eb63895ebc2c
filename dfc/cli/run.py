"""`dfc run`: one session, in the interpreter, on a simulator or on a board."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from dfc.cli import arguments as args
from dfc.cli import options as opt
from dfc.cli import report
from dfc.cli.groups import with_groups
from dfc.compiler.errors import UsageError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import Session

if TYPE_CHECKING:
    from dfc.cli.results import Batches
    from dfc.compiled import Compiled
    from dfc.compiler.ir.values import Given
    from dfc.running.cipher import Cipher
    from dfc.running.sessions import Block


@with_groups
def run(
    context: Context,
    file: opt.SourceOrImage,
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="NAME=HEX ...",
            help="The inputs. NAME=@FILE gives a file's bytes, and NAME=@- those of stdin. "
            "Repeat a name for further blocks.",
        ),
    ] = None,
    target: opt.Target = None,
    *,
    program: opt.ProgramOptions,
    search: opt.Search,
    trace: Annotated[
        bool, Option("--trace", help="List every call of a layer, with its values, on stderr.")
    ] = False,
    key: Annotated[
        Path | None,
        Option("--key", metavar="FILE.pem", help="Take the key's inputs from an RSA key file."),
    ] = None,
    blocks: Annotated[
        str | None,
        Option(metavar="FILE", help="Take the blocks from a file, or `-` for stdin, one a line."),
    ] = None,
    raw: Annotated[
        bool, Option("--raw", help="That file and the results are bytes, not lines of hex.")
    ] = False,
    board: opt.Board,
    as_json: opt.Json = False,
) -> None:
    """Run one session, and print each block's result.

    An image runs on its simulator, or with --port on a board.
    A program runs in the interpreter, unless --target is given.
    """
    from dfc.cli import results
    from dfc.cli.blocks import block_reader
    from dfc.running.cipher import Cipher

    link = args.link(board)
    if raw and not as_json and sys.stdout.isatty():
        raise UsageError("--raw writes bytes", hint="send them to a file with > FILE")
    cipher: Compiled | Cipher
    if args.is_image(file):
        args.refuse_choosing("an image", program)
        args.refuse_compiling("an image", context, program, search)
        args.refuse("an image", trace=trace)
        cipher = args.image(file, target)
    else:
        cipher = args.source(file, program)
        if target is None:
            args.refuse_compiling(args.INTERPRETER, context, program, search)
            args.refuse(args.INTERPRETER, port=board.port)
    values = _values(inputs or [], key, cipher.open_signature)

    with ExitStack() as stack:
        batches: Batches
        total = None
        if blocks is None:
            session = cipher.session_of(values)
            once, batches = session.once, [session.blocks]
            # The interpreter finds a wrong value itself, but only after the results before it.
            if len(session.blocks) > 1 or target or link:
                results.checked_count(batches, cipher.guard(once))
        else:
            reader = stack.enter_context(block_reader(blocks, raw, cipher.open_signature, values))
            once, batches = cipher.once_of(values), reader.batches()
            guard = cipher.guard(once)
            if reader.is_repeatable:
                total = results.checked_count(batches, guard)
                batches = results.up_to(total, reader.batches())
        if isinstance(cipher, Cipher):
            if trace:
                batches = _traced(cipher, once, batches)
            if target is not None:
                from dfc.driver import build

                request = args.request(context, target, search)
                with report.progress_bar() as progress:
                    cipher = build(cipher, request, progress=progress)

        if link and not isinstance(cipher, Cipher):
            progress = stack.enter_context(report.progress_bar())
            connecting = cipher.connect(
                link.port, baud=link.baud, timeout=link.timeout, progress=progress
            )
            running = stack.enter_context(stack.enter_context(connecting).opened(once))
            arriving = results.results_of(running, batches)
            if blocks is not None:
                arriving = results.counting(arriving, total, progress)
        else:
            arriving = results.results_of(stack.enter_context(cipher.opened(once)), batches)
        results.print_results(arriving, raw, as_json)


def _values(
    words: Sequence[str], key: Path | None, signature: Signature
) -> Mapping[str, Sequence["Given"]]:
    values: dict[str, Sequence[Given]] = {**opt.read_inputs(words)}
    if key:
        from dfc.references.pem import key_inputs

        for name, value in key_inputs(key, signature).items():
            if name in values:
                raise UsageError(f"`{name}` comes from --key, so it takes no value here")
            values[name] = [value]
    return values


def _traced(source: "Cipher", once: "Block", batches: "Batches") -> "Batches":
    """A trace starts from the first state, so a program that has one is traced in one piece."""
    blocks = chain.from_iterable(batches)
    for part in zip(blocks) if source.is_stateless else [tuple(blocks)]:
        if text := source.trace(Session(once, part)):
            print(text, file=sys.stderr)
        yield part
