"""Sphinx's settings. The sources are the Markdown pages where they lie, so that their links also work on a git host."""

import inspect
import shutil
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util.inspect import stringify_signature

import rollref

project, version = "rollref", rollref.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/**", "paper_checks/data/SOURCES.md"]

html_theme, html_title, html_show_copyright = "furo", f"rollref {version}", False
html_math_renderer = "mathml"
myst_enable_extensions, myst_heading_anchors = ["dollarmath", "html_image"], 3

default_role = "literal"  # docstrings use single backticks for code, as the pages do
autodoc_mock_imports = ["torch", "jax", "sklearn"]  # so that the build needs none of them
autodoc_member_order, autodoc_typehints, autodoc_preserve_defaults = "bysource", "none", True
napoleon_google_docstring, napoleon_use_rtype = False, False
napoleon_use_param = False  # which keeps a group such as "fpr, tpr" as one entry
napoleon_custom_sections = [("Attributes", "params_style")]  # likewise

PAGES = [
    "docs/tutorial/README",
    "docs/training",
    "docs/linear",
    "docs/scaling",
    "docs/roll-alone",
    "docs/experiments",
    "docs/pitfalls",
    "docs/conformance",
    "docs/claims",
    "docs/mathematics",
    "docs/conventions",
    "docs/commands",
    "docs/reference",
    "docs/benchmarks",
    "docs/architecture",
    "CONTRIBUTING",
    "CHANGELOG",
]
MODULES = "rollref", "torch", "jax", "sklearn", "conformance", "properties", "plots", "equations", "exact"
PUBLIC_METHODS = {"set_epoch", "state_dict", "load_state_dict", "to_json", "fit", "decision_function", "predict"}
SUBPAGES = {
    "README": PAGES,
    "docs/reference": [f"docs/api/{module}" for module in MODULES],
    "docs/experiments": ["docs/generated/experiment-tables", "paper_checks/data/SOURCES"],
    "docs/benchmarks": ["docs/generated/benchmark-tables"],
}


def add_subpages(app: Any, page: str, source: list[str]) -> None:
    """The sidebar's entries are added here, since a git host would show them as code."""
    if page in SUBPAGES:
        source[0] += "\n```{toctree}\n:hidden:\n" + "".join(f"/{name}\n" for name in SUBPAGES[page]) + "```\n"


def is_private(app: Any, owner: str, name: str, *_: Any) -> bool | None:
    """Classes have members that only rollref's own modules use. None leaves the choice to a module's `__all__`."""
    return True if owner != "module" and name not in PUBLIC_METHODS else None


def own_signature(app: Any, kind: str, name: str, documented: Any, *_: Any) -> tuple[str, None] | None:
    """A subclass of a framework's class would otherwise show the signature of its mock."""
    if kind != "class" or not name.startswith(("rollref.torch.", "rollref.sklearn.")):
        return None
    parameters = list(inspect.signature(documented.__init__).parameters.values())[1:]  # without self
    return stringify_signature(inspect.Signature(parameters), show_annotation=False), None


def write_mathml(writer: Any, node: Any) -> None:
    """Browsers draw MathML themselves, so the site needs no script from the network."""
    if isinstance(node, nodes.math_block):
        formula = convert(node.astext(), display="block")
        writer.body.append(f'<div class="math" style="padding: 0.6em 0">{formula}</div>')  # room for subscripts
    else:
        writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def write_index(app: Any, error: Exception | None) -> None:
    """A server looks for index.html, and the first page's source must be called README."""
    if error is None and app.builder.name == "html":
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Any) -> None:
    app.connect("source-read", add_subpages)
    app.connect("autodoc-skip-member", is_private)
    app.connect("autodoc-process-signature", own_signature)
    app.connect("build-finished", write_index)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
