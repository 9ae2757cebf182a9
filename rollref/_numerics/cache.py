"""Keep compiled kernels between runs, in a way that can neither change an answer nor stop a run.

Numba's own cache sits inside the package, where it outlives an uninstall. It also trusts a damaged file, and misses
changes in other files, such as the order of a named tuple's fields. Here a file's name is a digest of all that its code
depends on, and its content carries a checksum. Anything wrong with it just means compiling again.

Numba has no public way to do this, so this module needs some of its private names. `jit` does without it if they move.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_path

from .._output import write_whole

# Read on import, so that it describes the code in memory even if the files are replaced later.
_SOURCE = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(Path(__file__).parent.glob("*.py"))]
_CHECKSUM = hashlib.sha256().digest_size
_HARMLESS = re.compile("CACHE|THREAD")


def _settings() -> list[tuple[str, str]]:
    """Numba's settings as they are in force, from wherever they came, but for those that cannot change the code."""
    in_force = vars(numba.config).items()
    return sorted((name, repr(value)) for name, value in in_force if name.isupper() and not _HARMLESS.search(name))


# Numba reads some settings once, as it starts, and others at each compilation.
_SETTINGS_AT_START = _settings()


class KernelCache(NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards. No fault in here may reach it."""

    def __init__(self, name: str, unless_moved: Callable[[], AbstractContextManager[None]]):
        self._name, self._unless_moved = name, unless_moved

    def load_overload(self, *arguments: Any, **_: Any) -> Any:
        with suppress(Exception), self._unless_moved():
            sig, target_context = arguments
            path = self._path(sig, target_context)
            content = path.read_bytes()
            if content[:_CHECKSUM] == _checksum(path, content[_CHECKSUM:]):
                target_context.refresh()
                return CompileResult._rebuild(target_context, *pickle.loads(content[_CHECKSUM:]))
        return None

    def save_overload(self, *arguments: Any, **_: Any) -> None:
        with suppress(Exception), self._unless_moved():
            sig, cres = arguments
            if not _SOURCE or cres.library.has_dynamic_globals:  # no source to key on, or addresses of this process
                return
            path, content = self._path(sig, cres.target_context), dumps(cres._reduce())
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(path, _checksum(path, content) + content)

    def _path(self, signature: Any, context: Any) -> Path:
        versions = sys.version, np.__version__, numba.__version__, llvmlite.__version__
        key = _SOURCE, versions, _SETTINGS_AT_START, _settings(), context.codegen().magic_tuple(), str(signature)
        return _folder() / f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"


def _folder() -> Path:
    """In Numba's cache folder if one is set, and else in the user's, by this platform's custom."""
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "rollref")
    return user_cache_path("rollref", appauthor=False)


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
