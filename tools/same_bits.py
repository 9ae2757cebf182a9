"""Compare this checkout with another, bit for bit: `python -m tools.same_bits DIR`.

Each runs in a process of its own, and prints a digest for each kind of output.
"""

import hashlib
import inspect
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

MODULES = "rollref", *(f"rollref.{name}" for name in ("conformance", "equations", "exact", "plots", "properties"))
_DENSE = 200  # scores; the plain equations are compared on the cases up to this size


def outputs() -> Iterator[tuple[str, Any]]:
    """Of whichever rollref is first on the path."""
    import rollref
    from rollref import conformance, equations, properties

    declared = {"families": ["pinned", rollref.KDE(0.5), rollref.KDE("isj", gradient="adaptive"), rollref.Beta()]}
    suites: list[dict[str, Any]] = [{}, {"seed": 3, "dtype": "float16", "several_rates": True}, declared]
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        for options in suites:
            conformance.export(path := Path(folder, "cases.json"), **options)
            yield "exported cases, with every loss, gradient, threshold and bandwidth", path.read_bytes()
    for case in conformance.cases():
        if case.scores.size > _DENSE:
            continue
        exact = rollref.exact_aoc_loss(case.scores, case.labels, family=case.family)
        yield f"exact AOC, {type(case.family).__name__}", (exact.loss, exact.grad.tolist())
        if "generated" not in case.tags:
            yield "properties", list(map(str, properties.verify(case.scores, case.labels, family=case.family)))
        try:
            plain: Any = equations.loss_and_grad(
                case.scores, case.labels, case.objective, case.rate, family=case.family
            )
        except ValueError:
            plain = "refused"
        yield "plain equations", plain


def public_names() -> Iterator[str]:
    """Every public function and class, and each of its parameters with its kind and default."""
    for module in map(import_module, MODULES):
        own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        for name in getattr(module, "__all__", [name for name in own if not name.startswith("_")]):
            yield f"{module.__name__}.{name}"
            for at, parameter in enumerate(inspect.signature(getattr(module, name)).parameters.values()):
                place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else at
                yield f"{module.__name__}.{name}({parameter.name}, {place}, {parameter.default!r})"


def describe() -> None:
    digests: dict[str, Any] = {}
    with np.errstate(all="ignore"):
        for kind, value in outputs():
            digests.setdefault(kind, hashlib.sha256()).update(
                value if isinstance(value, bytes) else repr(value).encode()
            )
    print(*(f"{kind}: {digest.hexdigest()[:16]}" for kind, digest in digests.items()), *public_names(), sep="\n")


def described(checkout: Path) -> list[str]:
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return subprocess.run(
        [sys.executable, __file__], env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()


if __name__ == "__main__" and len(sys.argv) == 1:
    describe()
elif __name__ == "__main__":
    theirs, ours = described(Path(sys.argv[1])), described(Path(__file__).parents[1])
    changed = [line for line in theirs if line not in ours]
    print(
        *(f"changed or gone: {line}" for line in changed),
        f"{len(theirs) - len(changed)} of {len(theirs)} the same",
        sep="\n",
    )
    sys.exit(bool(changed))
