"""The families, and the one list of those that are built in. `protocol` says what a family must provide.

The package's names, the command, the conformance kit, the tracers and the tests all read this list. It imports no
family, so that `rollref --help` need not wait for Numba.
"""

from importlib import import_module
from typing import Any

# A name on the command line: the class, and its settings. Before any hyphen, it is the family's `name` and its file's.
BUILT_IN: dict[str, tuple[str, dict[str, Any]]] = {
    "kde": ("KDE", {}),
    "gaussian": ("Gaussian", {}),
    "beta": ("Beta", {}),
    "beta-logits": ("Beta", {"logits": True}),
}


def built_in(name: str, /, *arguments: Any, **settings: Any) -> Any:
    """The family of that name, with any further settings."""
    if name not in BUILT_IN:
        raise ValueError(f"a family's name must be one of {', '.join(BUILT_IN)}; got {name!r}")
    kind, listed = BUILT_IN[name]
    return getattr(import_module(f".{name.partition('-')[0]}", __name__), kind)(*arguments, **listed | settings)
