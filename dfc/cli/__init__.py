"""The `dfc` command. It starts quickly, because the compiler is imported only when it is used."""

import sys

from dfc.cli.commands import app
from dfc.cli.signals import tidy_ending
from dfc.compiler.errors import DfcError, UsageError

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and leave with its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A terminal that cannot show a character of a user's file still gets the message.
            stream.reconfigure(errors="replace")
    try:
        with tidy_ending():
            app(arguments, prog_name="dfc")
    except DfcError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_USAGE if isinstance(error, UsageError) else FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        from dfc.targets import plugin_failure

        if (failure := plugin_failure(error)) is None:
            raise
        print(failure, file=sys.stderr)
        sys.exit(FAILED)
