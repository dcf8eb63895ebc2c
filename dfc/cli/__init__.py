"""The `dfc` command. It starts quickly, because the compiler is imported only when it is used."""

import sys
from contextlib import suppress
from typing import NoReturn

from dfc.cli.commands import app
from dfc.cli.secrets import HidingGroup, hiding, without_keys
from dfc.cli.signals import tidy_ending
from dfc.cli.streams import checked_stdout
from dfc.compiler.errors import DfcError, UsageError

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and leave with its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A terminal that cannot show a character of a user's file still gets the message.
            stream.reconfigure(errors="replace")
    app.info.cls = HidingGroup
    with hiding(sys.argv[1:] if arguments is None else arguments):
        try:
            with tidy_ending(), checked_stdout():
                app(arguments, prog_name="dfc")
        except DfcError as error:
            _fail(error)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except Exception as error:
            from dfc.targets import plugin_failure

            if (failure := plugin_failure(error)) is None:
                raise
            _fail(failure)


def _fail(error: DfcError) -> NoReturn:
    with suppress(OSError):  # stderr may be the same full disk or closed pipe as stdout
        print(without_keys(error), file=sys.stderr)
    sys.exit(BAD_USAGE if isinstance(error, UsageError) else FAILED)
