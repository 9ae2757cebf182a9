import ast
from importlib.util import resolve_name

from samples import ROOT

import rollref

# A module may import from its own entry and from earlier rows.
LAYERS = [
    {"_output"},
    {"_numerics"},
    {"_batch"},
    {"_families"},
    {"_objectives", "_training", "equations", "exact"},
    {"_view", "_by_name"},
    {"plots", "properties", "conformance"},
    {"_cli"},
    {"__main__"},
]


FAMILY_MODULES = "beta", "gaussian", "kde", "protocol"  # for their settings


def imports(path):
    """Every module or name that a file imports, in full."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{resolve_name('.' * node.level + (node.module or ''), package)}.{a.name}" for a in node.names)


def test_imports_run_one_way():
    rank = {name: row for row, names in enumerate(LAYERS) for name in names}
    for path in set(ROOT.glob("rollref/**/*.py")) - {ROOT / "rollref/__init__.py"}:
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for name in imports(path):
            if name.partition(".")[0] == "rollref":
                other = [*name.split("."), "_objectives"][1]
                other = "_objectives" if other in rollref.__all__ or other == "__version__" else other
                assert other == own or rank[other] < rank[own], f"{path} imports {name}"


def test_compiled_code_stays_where_its_cache_is_keyed():
    compiling = {
        path.parent.name
        for path in ROOT.glob("rollref/**/*.py")
        for name in imports(path)
        if "numba" in name or ".jit" in name
    }
    assert compiling == {"_numerics"}


def test_the_plain_and_the_precise_versions_borrow_no_sums():
    def borrowed(module):
        return {
            name.rpartition(".")[0] for name in imports(ROOT / f"rollref/{module}.py") if name.startswith("rollref")
        }

    assert borrowed("exact") <= {"rollref._batch", *(f"rollref._families.{name}" for name in FAMILY_MODULES)}
    assert borrowed("equations") == {"rollref._batch", "rollref._numerics.moments", "rollref._families.bandwidth"}


def test_the_thesiss_checks_and_figures_use_public_names():
    for path in [*ROOT.glob("paper_checks/**/*.py"), *ROOT.glob("figures/*.py"), *ROOT.glob("examples/*.py")]:
        assert [
            name for name in imports(path) if name.startswith("rollref") and "._" in name and "_output" not in name
        ] == []
