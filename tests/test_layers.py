"""The rules on who may import what, each for a reason that its test gives."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from samples import ROOT


def imports(path):
    """Every module or name that a file imports, in full."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{resolve_name('.' * node.level + (node.module or ''), package)}.{a.name}" for a in node.names)


def test_imports_run_one_way():
    """So each part of the package can be read after the parts that it uses."""
    parts = {path.stem for path in (ROOT / "rollref").iterdir()} - {"__init__"}
    uses = {}
    for path in ROOT.glob("rollref/**/*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        used = {name.split(".")[1] for name in imports(path) if name.startswith("rollref.")} & parts
        uses.setdefault(own, set()).update(used - {own})
    order = list(TopologicalSorter(uses).static_order())  # which raises on a cycle
    assert order.index("_numerics") < order.index("_families") < order.index("conformance")


def test_compiled_code_stays_where_its_cache_is_keyed():
    compiling = {
        path.parent.name
        for path in ROOT.glob("rollref/**/*.py")
        for name in imports(path)
        if "numba" in name or ".jit" in name
    }
    assert compiling == {"_numerics"}


def test_the_plain_and_the_precise_versions_borrow_no_sums():
    """Or they could not vouch for the fast path."""
    for path in ROOT / "rollref/exact.py", *ROOT.glob("rollref/equations/*.py"):
        fast = [name for name in imports(path) if "._numerics" in name or "._objectives" in name]
        assert set(fast) <= {"rollref._numerics.moments.exact_origin"}, path


def test_the_thesiss_checks_and_the_examples_reach_the_losses_as_users_do():
    for path in [*ROOT.glob("paper_checks/**/*.py"), *ROOT.glob("figures/*.py"), *ROOT.glob("examples/*.py")]:
        assert not [name for name in imports(path) if re.search(r"\._(families|numerics|objectives)", name)], path
