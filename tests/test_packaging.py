import re
import shutil
import tarfile
import zipfile

import pytest
from samples import ROOT, python


@pytest.fixture
def site(tmp_path):
    """The wheel, unpacked."""
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "rollref", source / "rollref", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, source)
    built = python("-c", "from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=source)
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {"rollref/py.typed", "rollref/data/SOURCES.md"} < set(wheel.namelist())
        wheel.extractall(site)
    return site


@pytest.mark.exhaustive
@pytest.mark.parametrize(("framework", "page"), [("torch", "training"), ("jax", "training"), ("sklearn", "linear")])
def test_the_training_examples_need_only_the_wheel(site, tmp_path, framework, page):
    pytest.importorskip(framework)
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text())
    (code,) = (block for block in blocks if framework in block and "threshold_for_fpr" in block)
    only_the_wheel = f"import sys; sys.path = [path for path in sys.path if path != {str(ROOT)!r}]\n"
    run = python("-c", only_the_wheel + code, cwd=tmp_path, PYTHONPATH=str(site))
    assert run.returncode == 0, run.stderr


def test_the_wheel_works_outside_the_checkout_without_the_extras(site, tmp_path):
    for absent in "mpmath", "torch", "jax", "sklearn":
        (site / f"{absent}.py").write_text(f"raise ModuleNotFoundError(name={absent!r})")
    code = f"""
import rollref
from rollref import _cli, conformance
assert rollref.__file__.startswith({str(site)!r})
assert _cli.main(["loss", "--example"]) == _cli.main(["verify", "--example"]) == 0
assert conformance.check(lambda case: (case.expected["loss"], case.expected["grad"]), only="kde/skewed").ok
for extra in "torch", "jax", "sklearn":
    try:
        __import__(f"rollref.{{extra}}")
        raise SystemExit("it imported")
    except ImportError as error:
        assert f"rollref[{{extra}}]" in str(error)
"""
    run = python("-c", code, cwd=tmp_path, PYTHONPATH=str(site))
    assert (run.stderr, run.stdout.splitlines()[0]) == ("", "AOC loss: 0.0301368")


def test_imports_stay_light():
    code = """
import sys, rollref._cli
assert not {"numpy", "numba"} & set(sys.modules)
from rollref import *
aoc_loss([0, 1, 2, 3], [0, 1, 0, 1])
assert not {"matplotlib", "KDEpy", "mpmath", "torch", "jax", "sklearn"} & set(sys.modules)
"""
    run = python("-c", code)
    assert run.returncode == 0, run.stderr


def test_the_source_distribution_has_no_part_of_the_tests(tmp_path):
    for folder in "rollref", "tests":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "MANIFEST.in":
        shutil.copy(ROOT / name, tmp_path)
    built = python("-c", "from setuptools import build_meta; build_meta.build_sdist('dist')", cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    with tarfile.open(next(tmp_path.glob("dist/*.tar.gz"))) as sdist:
        assert {name.split("/")[1] for name in sdist.getnames() if "/" in name} & {"rollref", "tests"} == {"rollref"}
