"""Keep compiled kernels between runs, in a way that can neither change an answer nor stop a run.

Numba's own cache sits inside the package, where it outlives an uninstall. It also trusts a damaged file, and misses
changes in other files, such as the order of a named tuple's fields. Here a file's name is a digest of all that its code
depends on, and its content carries a checksum. Anything wrong with it just means compiling again.
"""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from .._output import write_whole

# Read on import, so that it describes the code in memory even if the files are replaced later.
_SOURCE = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(Path(__file__).parent.glob("*.py"))]
_CHECKSUM = hashlib.sha256().digest_size


class KernelCache(NullCache):
    def __init__(self, name: str):
        self._name = name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            path = self._path(sig, target_context)
            content = path.read_bytes()
            if content[:_CHECKSUM] == _checksum(path, content[_CHECKSUM:]):
                target_context.refresh()
                return CompileResult._rebuild(target_context, *pickle.loads(content[_CHECKSUM:]))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not _SOURCE or cres.library.has_dynamic_globals:  # no source to key on, or addresses of this process
            return
        with suppress(Exception):
            path, content = self._path(sig, cres.target_context), dumps(cres._reduce())
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(path, _checksum(path, content) + content)

    def _path(self, signature: Any, context: Any) -> Path:
        chosen = numba.config.CACHE_DIR
        folder = Path(chosen, "rollref") if chosen else Path(user_cache_dir("rollref", appauthor=False))
        settings = sorted(
            item for item in os.environ.items() if item[0].startswith("NUMBA_") and "CACHE" not in item[0]
        )
        versions = sys.version, np.__version__, numba.__version__, llvmlite.__version__
        key = _SOURCE, versions, settings, context.codegen().magic_tuple(), str(signature)
        return folder / f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
