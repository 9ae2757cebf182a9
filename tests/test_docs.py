"""Run the docs' examples: `pycon` blocks as doctests, `python` blocks as scripts, `console` blocks as commands."""

import doctest
import inspect
import re
import shlex
import sys
from importlib import import_module

import pytest
from matplotlib import pyplot
from samples import ROOT

from tools import tutorial

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = [
    pytest.param(*match.groups(), id=f"{page.stem}-{index}")
    for page in PAGES
    for index, match in enumerate(re.finditer(r"(?ms)^```(pycon|python|console)\n(.*?)^```", page.read_text()))
    if (page, match[1]) != (tutorial.LINEAR, "pycon")  # which runs in the clone, and has a test of its own
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture(autouse=True)
def with_the_docs_files(tmp_path, monkeypatch):
    """A block that starts with `# NAME.py` is a file that other blocks may import."""
    for _, code in (block.values for block in BLOCKS):
        if named := re.match(r"# (\w+)\.py\n", code):
            (tmp_path / f"{named[1]}.py").write_text(code)
            monkeypatch.delitem(sys.modules, named[1], raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(("kind", "code"), BLOCKS)
def test_example(kind, code, cli):
    for framework in re.findall("torch|jax|sklearn", code):
        pytest.importorskip(framework)
    if kind == "pycon":
        test = doctest.DocTestParser().get_doctest(code, {}, "example", None, 0)
        assert doctest.DocTestRunner(optionflags=FLAGS).run(test).failed == 0
    elif code.startswith("# test_"):
        assert pytest.main(["-q", "-p", "no:cacheprovider", code[2 : code.index("\n")]]) == 0
    elif kind == "python":
        exec(code, {})
    else:
        for command, wanted in re.findall(r"(?m)^\$ rollref (.*)\n((?:(?!\$ ).*\n)*)", code):
            found = "".join(cli(*shlex.split(command))[1:])
            assert doctest.OutputChecker().check_output(wanted, found, FLAGS), found


def test_the_tutorial_prints_what_it_shows_and_draws_its_pictures(tmp_path):
    pyplot.close("all")
    assert tutorial.run(tmp_path) == 0
    drawn, kept = ({path.name for path in folder.glob("*.png")} for folder in (tmp_path, tutorial.PAGE.parent))
    assert drawn == kept


def test_so_does_the_linear_guide(tmp_path):
    pytest.importorskip("sklearn")
    pyplot.close("all")
    (tmp_path / "images").mkdir()
    assert tutorial.run(tmp_path, tutorial.LINEAR) == 0
    assert (tmp_path / "images/linear_roc.png").exists()


PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(
        import_module, ["rollref", *(f"rollref.{m}" for m in ("conformance", "exact", "plots", "properties"))]
    )
    for name in module.__all__
} | {name: import_module(name) for name in ("rollref", "rollref.equations")}


@pytest.mark.parametrize("framework", ["torch", "jax", "sklearn"])
def test_the_frameworks_losses_have_examples_that_work(framework):
    pytest.importorskip(framework)
    module = import_module(f"rollref.{framework}")
    for name in module.__all__:
        test = doctest.DocTestParser().get_doctest(getattr(module, name).__doc__, {}, name, None, 0)
        found = doctest.DocTestRunner().run(test)
        assert found.attempted and not found.failed


@pytest.mark.parametrize("name", PUBLIC)
def test_help_has_an_example_that_works(name):
    for framework in re.findall("torch|jax", name):
        pytest.importorskip(framework)
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    found = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    pyplot.close("all")
    assert found.attempted and not found.failed


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_help_describes_every_parameter(name):
    entries = re.findall(r"(?m)^(\w+(?:, \w+)*)(?: : .*)?\n    ", inspect.getdoc(PUBLIC[name]))
    assert set(inspect.signature(PUBLIC[name]).parameters) <= set(", ".join(entries).split(", "))


@pytest.mark.parametrize("page", [*PAGES, tutorial.PAGE], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
