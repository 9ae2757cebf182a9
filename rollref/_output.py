"""Write output whole or not at all, and over no file of another kind."""

import io
import logging
import os
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

FIGURE_MARKS = {".png": b"\x89PNG", ".pdf": b"%PDF", ".svg": b"<svg"}
_MARK_WITHIN = 1024  # bytes
_OPEN_FILES = "/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/"


def print_any_text() -> None:
    """For commands: escape what standard output cannot encode, such as a path, where it would stop them midway."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    """With control characters escaped, so that a user's file cannot command the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def is_stream(path: Path) -> bool:
    """A pipe, a device, or a name for an open file such as /dev/stdout. These are written to, and never replaced."""
    return os.path.abspath(path).startswith(_OPEN_FILES) or (path.exists() and not path.is_file())


def is_standard_output(path: Path) -> bool:
    with suppress(OSError):
        return is_stream(path) and os.path.samestat(path.stat(), os.fstat(1))
    return False


def require_replaceable(path: Path, mark: bytes) -> None:
    """Refuse to replace a file unless it is empty, or has near its start the `mark` of the kind that we write."""
    if is_stream(path) or not path.exists():
        return
    with path.open("r+b") as file:  # for writing too, since a rename would ignore that the file is read-only
        start = file.read(_MARK_WITHIN)
    if start and mark not in start:
        raise ValueError(
            f"{path} exists, and is not the kind of file that would replace it; move it, or use another name"
        )


def write_whole(path: Path, content: bytes, mark: bytes = b"") -> None:
    """Write a draft beside the file, with the file's permissions, and then put it in its place."""
    if is_stream(path):
        with open(os.dup(1) if is_standard_output(path) else path, "ab") as stream:
            stream.write(content)
        return
    require_replaceable(path, mark)
    target = path.resolve()
    draft = target.with_name(f".rollref.{os.getpid()}.{threading.get_ident()}.tmp")  # short, whatever the name
    try:
        with draft.open("wb") as file:
            if target.exists():  # before there is anything to read
                shutil.copymode(target, draft)
            file.write(content)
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
    write_whole(path, content.getvalue(), FIGURE_MARKS[path.suffix])
