"""The `rollref` command's arguments."""

import argparse
from pathlib import Path
from typing import NoReturn

from .. import __version__
from .._families import BUILT_IN


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"rollref: {message} (see '{self.prog} --help')\n")


def parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="rollref", description="The reference implementation of ROLL.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"rollref {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    loss = command("loss", "print the loss of a file of scores")
    _add_batch_options(loss)
    _add_rate_options(loss, exact=True)
    loss.add_argument("--json", action="store_true", help="print loss, grad, thresholds and bandwidths in full")

    verify = command("verify", "check the thesis's properties on a file of scores")
    _add_batch_options(verify)
    _add_rate_options(verify)

    plot = command("plot", "save the ROLL principle, the ROC and gradient locality for a file of scores")
    _add_batch_options(plot)
    plot.add_argument("--fpr", type=float, default=0.05, metavar="R", help="the operating point (default: 0.05)")
    plot.add_argument("--xlim", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the range of scores to show")
    plot.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="where to save (default: here)")
    plot.add_argument("--format", choices=("png", "pdf", "svg"), default="png")

    export = command("export", "write the conformance cases as JSON")
    export.add_argument("file", type=Path, metavar="FILE.json")
    _add_declaration(export)

    check = command("check", "judge a backend against the conformance cases")
    source = check.add_mutually_exclusive_group(required=True)
    source.add_argument("backend", nargs="?", metavar="module:function", help="a Python backend")
    source.add_argument("--results", type=Path, metavar="FILE.json", help="another language's answers")
    _add_declaration(check)
    check.add_argument("--json", action="store_true", help="print the report as JSON")
    check.add_argument("--profile", choices=("strict", "bisection-1e-4"), default="strict")
    check.add_argument("--only", metavar="REGEX", help="judge only the cases whose id or a tag matches")
    check.add_argument(
        "--expected-failure",
        action="append",
        dest="expected_failures",
        metavar="REGEX",
        help="ids that are known to fail; may repeat, and each must match a failure",
    )
    return parser


def _add_declaration(parser: argparse.ArgumentParser) -> None:
    dtypes, objectives = ("float32", "float64", "float16", "bfloat16"), ("aoc", "tpr_at_fpr", "fpr_at_tpr")
    parser.add_argument("--dtype", choices=dtypes, help="the backend's precision (default: float32)")
    parser.add_argument(
        "--family",
        action="append",
        dest="families",
        metavar="F",
        help="one that the backend implements, such as \"KDE('kdepy', ddof=1)\", gaussian or pinned; may repeat",
    )
    parser.add_argument("--objective", action="append", dest="objectives", choices=objectives, help="likewise")
    parser.add_argument("--several-rates", action="store_true", default=None, help="a case may have a list of rates")
    parser.add_argument("--seed", type=int, metavar="N", help="chooses the generated cases (default: 0)")
    parser.add_argument("--max-scores", type=int, metavar="N", help="leave out every batch that has more scores")
    parser.add_argument(
        "--stored-only", action="store_false", dest="generated", default=None, help="leave out the generated cases"
    )


def _add_batch_options(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a table (.gz too), an .npz, or - for stdin")
    source.add_argument("--example", action="store_true", help="use the bundled yeast3 logits")
    parser.add_argument("--score-column", default="score", metavar="NAME", help="default: score")
    parser.add_argument("--label-column", default="label", metavar="NAME", help="default: label")
    parser.add_argument("--positive", metavar="VALUE", help="the positive label, if labels are words or 1/2")
    parser.add_argument("--decimal-comma", action="store_true", help="read 0,25 as a quarter")
    parser.add_argument("--family", choices=BUILT_IN, default="kde", type=str.lower)
    parser.add_argument(
        "--bandwidth", metavar="B", help="KDE: auto (default), isj, silverman, kdepy, isj-logistic, H, H0,H1"
    )
    parser.add_argument("--gradient", choices=("frozen", "adaptive"), help="KDE: default frozen")


def _add_rate_options(parser: argparse.ArgumentParser, *, exact: bool = False) -> None:
    rate = parser.add_mutually_exclusive_group()
    for name, meaning in ("--fpr", "1 - TPR at this FPR"), ("--tpr", "FPR at this TPR"):
        rate.add_argument(name, type=float, action="append", metavar="R", help=f"{meaning}, not the AOC; may repeat")
    if exact:
        rate.add_argument("--exact-aoc", action="store_true", help="the AOC as an integral, not the 99-point rule")
