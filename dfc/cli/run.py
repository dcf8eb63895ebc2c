"""`dfc run`: one session, in the interpreter, on a simulator or on a board."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import dfc
from dfc.cli import arguments as args
from dfc.cli import options as opt
from dfc.cli import report
from dfc.cli.groups import with_groups
from dfc.compiler.errors import UsageError


@with_groups
def run(
    context: Context,
    file: opt.SourceOrImage,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="NAME=HEX ...", help="The inputs. Repeat a name for further blocks."),
    ] = None,
    target: opt.Target = None,
    *,
    program: opt.Program,
    search: opt.Search,
    trace: Annotated[
        bool, Option("--trace", help="List every call of a layer, with its values, on stderr.")
    ] = False,
    key: Annotated[
        Path | None,
        Option("--key", metavar="FILE.pem", help="Take the key's inputs from an RSA key file."),
    ] = None,
    blocks: Annotated[
        Path | None, Option(metavar="FILE", help="Take the blocks from a file, one a line.")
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
    from dfc.cli.blocks import counting, print_results, with_blocks

    given, link = opt.read_inputs(inputs or []), args.link(board)
    if raw and not as_json and sys.stdout.isatty():
        raise UsageError("--raw writes bytes", hint="send them to a file with > FILE")
    cipher: dfc.Compiled | dfc.Source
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
    values = with_blocks(given, blocks, raw, cipher.open_signature)
    if key:
        from dfc.references.pem import key_inputs

        for name, value in key_inputs(key, cipher.open_signature).items():
            if name in values:
                raise UsageError(f"`{name}` comes from --key, so it takes no value here")
            values[name] = [value]
    session = cipher.session_of(values)
    if isinstance(cipher, dfc.Source):
        if trace:
            print(cipher.trace(values), file=sys.stderr)
        if target is not None:
            from dfc.driver import build

            # This finds a wrong value before the compile and not after it.
            cipher.run_blocks(values)
            request = args.request(context, target, search)
            with report.progress_bar() as progress:
                cipher = build(cipher, request, progress=progress)

    with ExitStack() as stack:
        if link and isinstance(cipher, dfc.Compiled):
            progress = stack.enter_context(report.progress_bar())
            connecting = cipher.connect(
                link.port, baud=link.baud, timeout=link.timeout, progress=progress
            )
            arriving = stack.enter_context(connecting).each_result(session)
            results = counting(arriving, len(session.blocks), progress) if blocks else arriving
        else:
            results = cipher.each_result(session)
        print_results(results, raw, as_json)
