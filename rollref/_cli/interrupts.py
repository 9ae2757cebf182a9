"""Make sure that Ctrl-C ends a command."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_AGAIN_AFTER = 0.5  # seconds; time enough for an interrupt that was not lost to clean up


@contextmanager
def insistent_ctrl_c() -> Iterator[None]:
    """Repeat an interrupt until it gets out. Python drops one that lands in a callback from C, as Numba compiles."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        yield
        return
    repeats: list[threading.Timer] = []

    def interrupt(*_: Any) -> None:
        repeats.append(threading.Timer(_AGAIN_AFTER, _thread.interrupt_main))
        repeats[-1].start()
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        for repeat in repeats:
            repeat.cancel()
        signal.signal(signal.SIGINT, previous)
        if repeats:
            raise KeyboardInterrupt
