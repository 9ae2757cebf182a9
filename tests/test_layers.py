"""The rules on who may import what, each for a reason that its test gives."""

import ast
import re
import shutil
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from samples import ROOT, python


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


FILES = {
    module_of(path): path
    for folder in ("rollref", "paper_checks", "figures", "examples")
    for path in ROOT.glob(f"{folder}/**/*.py")
}
PACKAGE = [name for name in FILES if name.startswith("rollref.")]


@cache
def imports(module):
    """For each name that a file imports: what it is called there, the module that it names, and its name in that."""
    package, found = ".".join(FILES[module].relative_to(ROOT).parts[:-1]), []
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            found += [(alias.asname or alias.name, alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                whole = f"{source}.{alias.name}"
                found.append((alias.asname or alias.name, *((whole, "") if whole in FILES else (source, alias.name))))
    return found


def origins(module):
    """Each imported name in full, where it is defined. So a re-export hides nothing."""

    def origin(source, name):
        onward = [(s, n) for local, s, n in imports(source) if local == name] if source in FILES else []
        return origin(*onward[0]) if onward else f"{source}.{name}".rstrip(".")

    return {origin(source, name) for _, source, name in imports(module)}


def test_no_import_runs_in_a_circle():
    """So each file can be read after those that it uses."""
    uses = {module: {source for _, source, _ in imports(module) if source in FILES} - {module} for module in FILES}
    assert len(list(TopologicalSorter(uses).static_order())) == len(FILES)  # which raises on a cycle


def test_the_layers_are_those_of_the_architecture():
    tree = re.search(r"(?s)```text\nrollref/\n(.*?)\npaper_checks/", (ROOT / "docs/architecture.md").read_text())[1]
    level = {name: at for at, line in enumerate(tree.splitlines()) for name in re.findall(r"\w+", line[:28])}
    assert set(level) == {module.split(".")[1] for module in PACKAGE} - {"__main__"}
    for module in set(PACKAGE) - {"rollref.__main__"}:
        own = module.split(".")[1]
        assert {name for _, source, name in imports(module) if source == "rollref"} <= {"__version__"}, module
        used = {name.split(".")[1] for name in origins(module) if name.startswith("rollref.")} - {own, "__version__"}
        assert [part for part in used if level[part] >= level[own]] == [], module


def test_compiled_code_stays_where_its_cache_is_keyed():
    compiling = {
        module.split(".")[1] for module in PACKAGE for name in origins(module) if re.search(r"numba|\.jit", name)
    }
    assert compiling == {"_numerics"}


def test_the_plain_and_the_precise_versions_borrow_no_sums_and_no_rule():
    """Or they could not vouch for the fast path."""
    allowed = {"rollref._numerics.Floats", "rollref._numerics.moments.exact_origin"}
    for module in "rollref.exact", *(name for name in PACKAGE if name.startswith("rollref.equations")):
        fast = {
            name for name in origins(module) if re.search(r"\._(numerics|objectives|training|families\.auto)", name)
        }
        assert fast <= allowed, module


def test_the_thesiss_checks_and_the_examples_reach_the_losses_as_users_do():
    for module in set(FILES) - {"rollref", *PACKAGE}:
        named = {source for _, source, _ in imports(module)}
        assert {source for source in named if re.match(r"rollref.*\._", source)} <= {"rollref._output"}, module
        assert not [name for name in origins(module) if name.startswith("rollref._numerics")], module


@pytest.mark.exhaustive
def test_a_new_family_needs_its_file_and_one_line(tmp_path):
    pytest.importorskip("torch")
    families = shutil.copytree(ROOT / "rollref", tmp_path / "rollref") / "_families"
    source = (families / "gaussian.py").read_text().replace('"gaussian"', '"bell"').replace("Gaussian", "Bell")
    (families / "bell.py").write_text(source.replace("ddof", "lost"))
    listing = (families / "__init__.py").read_text()
    (families / "__init__.py").write_text(listing.replace('    "beta":', '    "bell": ("Bell", {}),\n    "beta":'))
    code = """
import rollref, rollref.torch, torch
from rollref import Bell, Gaussian, _cli, conformance
assert _cli.main(["loss", "--example", "--family", "bell"]) == 0
assert _cli.main(["export", "c.json", "--family", "Bell(lost=1)", "--max-scores", "24"]) == 0
assert {case.family for case in conformance.cases("c.json")} == {Bell(1)}
assert conformance.check(lambda case: case.expected, families=[Bell()], max_scores=24).ok
batch = torch.tensor([0.0, 2.0, 1.0, 4.0]).double(), torch.tensor([0, 0, 1, 1])
traced = torch.compile(rollref.torch.ROLLLoss(family=Bell(1)), backend="eager", fullgraph=True)
assert traced(*batch).item() == rollref.aoc_loss(*batch, family=Gaussian(1)).loss
"""
    run = python("-c", code, cwd=tmp_path, PYTHONPATH=str(tmp_path))
    assert run.returncode == 0, run.stderr
