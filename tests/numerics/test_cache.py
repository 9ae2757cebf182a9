"""The compiled-code cache must never change an answer or stop a run."""

import shutil
import sys

import pytest
from samples import ROOT, python, thinned

# One quick kernel, which takes a named tuple. It prints its answer, and how often it was loaded from the cache.
PROBE = """
import numpy as np, numba
from rollref._numerics import cells
found = cells.condense(np.array([0.0, 1.0, 5.0]), 1.0)
hits = sum(cells.place_nodes.stats.cache_hits.values())
print(round(found.fall[1], 6), found.weights[1], hits, numba.config.CACHE_DIR)
"""
RIGHT = ["0.606531", "1.0"]


@pytest.fixture
def probe(tmp_path):
    shutil.copytree(ROOT / "rollref", tmp_path / "rollref", ignore=shutil.ignore_patterns("__pycache__"))

    def run(before="", home=tmp_path / "home", complaints=0):
        homes = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": "", "PYTHONPATH": ""}
        done = python("-B", "-c", before + PROBE, cwd=tmp_path, **homes)
        assert done.stderr.count("cannot keep its compiled code") == len(done.stderr.splitlines()) == complaints
        return done.stdout.split()

    return run


def test_it_lives_outside_the_package_and_survives_damage_and_edits(probe, tmp_path):
    assert [probe(), probe()] == [[*RIGHT, "0"], [*RIGHT, "1"]]  # and Numba's own setting is still empty
    assert {path.suffix for path in (tmp_path / "rollref/_numerics").rglob("*")} == {".py"}
    truncated, flipped = sorted(path for path in (tmp_path / "home").rglob("*") if path.is_file())
    truncated.write_bytes(truncated.read_bytes()[:999])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 3] ^= 1
    flipped.write_bytes(content)
    assert probe() == [*RIGHT, "0"]
    source = tmp_path / "rollref/_numerics/kernel_sums.py"  # another file than the kernel's
    source.write_text(source.read_text() + "\n")
    assert probe() == [*RIGHT, "0"]


def test_no_writable_folder(probe, tmp_path):
    (blocked := tmp_path / "file").touch()  # a file where the folder would go blocks even root
    assert probe(home=blocked) == [*RIGHT, "0"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk(probe, tmp_path):
    assert probe("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))") == [*RIGHT, "0"]
    assert not [path for path in (tmp_path / "home").rglob("*") if path.is_file()]


@pytest.mark.exhaustive
def test_settings_count_wherever_they_came_from(probe):
    """A .numba_config.yaml sets the same attributes, and leaves the environment alone."""
    assert probe("import numba; numba.config.BOUNDSCHECK = 1") == [*RIGHT, "0"]
    assert probe() == [*RIGHT, "0"]


@pytest.mark.exhaustive
def test_unoptimised_code_from_a_config_file_is_not_loaded_later(probe, tmp_path):
    pytest.importorskip("yaml")
    (config := tmp_path / ".numba_config.yaml").write_text("opt: '0'\n")
    assert [probe(), probe()] == [[*RIGHT, "0"], [*RIGHT, "1"]]
    config.unlink()
    assert probe() == [*RIGHT, "0"]


@pytest.mark.parametrize(
    "moved",
    thinned(
        [
            "del numba.core.caching.NullCache; sys.modules['numba.core.compiler_lock'] = None",
            "del numba.core.serialize.dumps",
            "sys.modules['numba.core.compiler'] = None",
            "del numba.core.compiler.CompileResult._reduce",
            "sys.modules['numba.core.cpu'] = None",
        ],
        5,
    ),
)
def test_it_compiles_without_numbas_private_names(probe, moved):
    # Numba compiles first, since it would miss these names itself, and has them back once rollref has looked.
    script = f"""
import sys, numba, numba.core.caching
numba.njit(lambda: 0)()
modules, names, serialize = dict(sys.modules), dict(vars(numba.core.caching)), dict(vars(numba.core.serialize))
{moved}
import rollref._numerics.cells
sys.modules.update(modules), vars(numba.core.caching).update(names), vars(numba.core.serialize).update(serialize)
"""
    assert probe(script, complaints=int("core.cpu" not in moved)) == [*RIGHT, "0"]
