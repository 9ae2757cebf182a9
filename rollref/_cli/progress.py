"""Show that a long step is under way: by a moving line on a terminal, and by plain lines in a log."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

_DELAY = 1.0  # seconds


@contextmanager
def progress(title: str, **counting: Any) -> Iterator[tqdm]:
    """A line on standard error, wiped at the end. With tqdm's options for counting it is a bar, and else a clock."""
    options = counting or {"bar_format": "{desc}: {elapsed}"}
    with tqdm(desc=title, disable=None, leave=False, delay=_DELAY, miniters=0, **options) as bar:
        done = threading.Event()

        def tick() -> None:
            while not done.wait(_DELAY / 4):
                bar.update(0)

        (clock := threading.Thread(target=tick, daemon=True)).start()
        try:
            yield bar
        finally:
            done.set()
            clock.join()


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


@contextmanager
def logged(name: str) -> Iterator[None]:
    """Print that logger's progress on standard error, whether or not it is a terminal."""
    logger, handler = logging.getLogger(name), _AboveTheBar()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
