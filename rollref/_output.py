"""Write output whole or not at all."""

import io
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Any


def print_any_text() -> None:
    """For commands: escape what standard output cannot encode, such as a path, where it would stop them midway."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    """With control characters escaped, so that a user's file cannot command the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def write_whole(path: Path, content: bytes) -> None:
    """Write a draft beside the file, and then put it in its place."""
    if path.exists() and not path.is_file():  # a pipe or a device must be written to, not replaced
        path.write_bytes(content)
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # name the user's file, not the draft
    finally:
        if draft.exists():
            draft.unlink()


def save_figure(path: Path, figure: Any, dpi: int) -> None:
    """In the format of the path's suffix, with embedded outline fonts, and the same bytes on every run."""
    from matplotlib import rc_context

    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it frets over dates in Matplotlib's own fonts
    content, undated = io.BytesIO(), {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(path.suffix)
    with rc_context({"pdf.fonttype": 42, "svg.hashsalt": "rollref"}):
        figure.savefig(content, format=path.suffix[1:], dpi=dpi, metadata=undated)
    write_whole(path, content.getvalue())
