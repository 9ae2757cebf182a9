"""The `rollref` command. Its work is in `commands`, imported late so that `--help` is quick."""

import errno
import os
import sys
from collections.abc import Sequence

from .._output import print_any_text, printable
from .arguments import parser
from .interrupts import insistent_ctrl_c


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 when a check fails, 2 for bad input, 130 after Ctrl-C and 141 for a closed pipe."""
    args = parser().parse_args(argv)
    print_any_text()
    try:
        with insistent_ctrl_c():
            from . import commands

            status: int = getattr(commands, args.command)(args)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        print("rollref: the input needs more memory than there is", file=sys.stderr)
        return 2
    except (ValueError, OSError) as error:
        if _closed_pipe(error):  # as in `rollref loss --json | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print("rollref:", printable(" ".join(message.splitlines())), file=sys.stderr)
        return 2
    return status


def _closed_pipe(error: Exception) -> bool:
    """Windows reports one as an invalid argument, as it does a bad path, which has a file name."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (invalid and sys.platform == "win32")
