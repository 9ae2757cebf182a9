"""Show on a terminal that a long step is under way."""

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
