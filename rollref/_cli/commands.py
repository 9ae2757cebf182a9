"""What each `rollref` subcommand does. Each returns the exit status."""

import ast
import json
import os
import pkgutil
import sys
from argparse import Namespace
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._batch import Batch, as_batch, by_class
from .._families import BUILT_IN, built_in
from .._families.answers import answer
from .._families.protocol import Family, with_settings
from .._families.tolerances import OwnROC
from .._numerics.own_roc import own_auc, own_shares
from .._numerics.underflow import allows_underflow
from .._objectives import evaluate
from .._output import FIGURE_MARKS, is_standard_output, require_replaceable, save_figure
from .._request import AOC, EXACT_AOC, Request, Result, request_at
from .progress import logged, progress
from .score_files import ScoreFile, read_scores

_EXAMPLE = Path(__file__).parents[1] / "data" / "yeast3_logits.csv"
_CREDIT = (
    "Yeast (K. Nakai 1991, doi:10.24432/C5KG68), KEEL's yeast3, logistic regression; "
    "CC BY 4.0, https://creativecommons.org/licenses/by/4.0/"
)
_TITLES = {"aoc": "AOC", "exact_aoc": "exact AOC", "tpr_at_fpr": "1 - TPR at FPR {}", "fpr_at_tpr": "FPR at TPR {}"}


@allows_underflow
def loss(args: Namespace) -> int:
    family, (scores, labels, columns) = _family(args), _batch(args)
    request = EXACT_AOC if args.exact_aoc else request_at(args.fpr, args.tpr)
    title = _TITLES[request.objective].format(", ".join(map(str, request.rates)))
    with progress("computing"):
        result = evaluate(request, batch := as_batch(scores, labels), family)
        negatives, positives = map(np.sort, by_class(scores, labels))
        metric, fitted = _fitted_metric(request, batch, family, result)
        own = _own_metric(request, negatives, positives)
    if args.json:
        found = {"loss": result.loss, "grad": result.grad.ravel().tolist(), "thresholds": result.thresholds.tolist()}
        beside = {"metric": {"name": metric, "fitted": fitted, "own": own}, "columns": columns._asdict()}
        print(json.dumps(found | {"bandwidths": result.bandwidths} | beside))
    else:
        print(f"{title} loss: {result.loss:.6g}")
        for name, grad, fit in zip(("negatives", "positives"), by_class(result.grad, labels), result.fits, strict=True):
            print(f"{name}: {grad.size} scores, {fit.summary()}, gradient sum {grad.sum():+.6g}")
        if args.example:
            print("data:", _CREDIT)
        print(f"{metric}: {fitted:.6g} fitted, {own:.6g} of the scores themselves")
        chosen = "" if args.positive is None else f", where {args.positive!r} is positive"
        print(f"columns: {columns.score!r} and {columns.label!r}{chosen}")
        print("", *_legend(request, result), sep="\n")
    if not OwnROC(negatives, positives).accepts(request, result):
        print(
            f"note: the fitted {metric} and the scores' own are far apart, so the loss describes these scores poorly. "
            "The default family and bandwidth keep them close; 'rollref plot' shows the fit.",
            file=sys.stderr if args.json else sys.stdout,
        )
    return 0


def _legend(request: Request, result: Result) -> list[str]:
    """What the words of the output mean, for those that it has."""
    lines = []
    if request == AOC:
        lines.append("AOC: the area over the ROC curve. The loss sums it at 99 FPRs, and is up to 0.01 below 1 - AUC.")
    if any(getattr(fit, "rule", None) in ("isj", "auto") for fit in result.fits):
        lines.append("isj: Improved Sheather-Jones, the thesis's rule for the bandwidth, which is the kernel's width.")
    return [*lines, "gradient sum: the loss's slope when all the scores of that class rise together."]


def _fitted_metric(request: Request, batch: Batch, family: Family, result: Result) -> tuple[str, float]:
    if request.rates:
        return ("FPR", float(result.fpr.mean())) if request.fixed else ("TPR", float(result.tpr.mean()))
    exact = result if request == EXACT_AOC else answer(EXACT_AOC, batch, family, result.fits, gradient=False)
    return "AUC", 1 - exact.loss


def _own_metric(request: Request, negatives: np.ndarray, positives: np.ndarray) -> float:
    """Where the sorted scores' own ROC jumps, they get the better of its two values."""
    if not request.rates:
        return own_auc(negatives, positives)
    better, fixed, measured = (min, positives, negatives) if request.fixed else (max, negatives, positives)
    return float(np.mean([better(own_shares(fixed, measured, rate)) for rate in request.rates]))


def verify(args: Namespace) -> int:
    from .. import properties

    family, (scores, labels, _) = _family(args), _batch(args)
    with progress("checking"):
        findings = properties.verify(scores, labels, family=family, fpr=args.fpr, tpr=args.tpr)
    print(*findings, sep="\n")
    return 0 if all(finding.ok for finding in findings) else 1


def plot(args: Namespace) -> int:
    # Files need no backend, and Matplotlib refuses to import under a notebook's when that is not installed here.
    backend = os.environ.pop("MPLBACKEND", None)
    try:
        from matplotlib.figure import Figure
    finally:
        if backend:
            os.environ["MPLBACKEND"] = backend
    from .. import plots

    family, (scores, labels, _) = _family(args), _batch(args)
    principle, roc, locality = (Figure(size, layout="constrained") for size in ((7, 6), (5, 5), (7, 6)))
    figures = {"roll_principle": principle, "roc_aoc": roc, "gradient_locality": locality}
    paths = [args.out / f"{name}.{args.format}" for name in figures]
    for path in paths:  # all three, before any is written
        require_replaceable(path, FIGURE_MARKS[path.suffix])
    options: dict[str, Any] = {"family": family, "xlim": args.xlim}
    with progress("drawing"):
        plots.roll_principle(scores, labels, args.fpr, axes=principle.subplots(2, sharex=True), **options)
        plots.roc_aoc(scores, labels, family=family, ax=roc.subplots())
        plots.gradient_locality(scores, labels, args.fpr, axes=locality.subplots(2, sharex=True), **options)
        args.out.mkdir(parents=True, exist_ok=True)
        for path, figure in zip(paths, figures.values(), strict=True):
            save_figure(path, figure, dpi=200)
    print(*paths, sep="\n")
    return 0


def export(args: Namespace) -> int:
    from .. import conformance

    with progress("exporting"):
        count = conformance.export(args.file, **_declaration(args))
    print(f"wrote {count} cases to {args.file}", file=sys.stderr if is_standard_output(args.file) else sys.stdout)
    return 0


def check(args: Namespace) -> int:
    from .. import conformance

    options = _declaration(args) | {
        "profile": args.profile,
        "only": args.only,
        "expected_failures": args.expected_failures,
    }
    # A backend's own prints would spoil the JSON.
    with progress("checking"), logged("rollref.conformance"), redirect_stdout(sys.stderr if args.json else sys.stdout):
        if args.results:
            report = conformance.check_results(args.results, **options)
        else:
            report = conformance.check(_backend(args.backend), **options)
    print(report.to_json() if args.json else report)
    return 0 if report.ok else 1


def _declaration(args: Namespace) -> dict[str, Any]:
    """The options of `conformance.check` that were given as flags."""
    given = {
        name: getattr(args, name)
        for name in ("dtype", "objectives", "several_rates", "seed", "max_scores", "generated")
    }
    given["families"] = args.families and [_declared_family(text) for text in args.families]
    return {name: value for name, value in given.items() if value is not None}


def _declared_family(text: str) -> Any:
    """A name, or a call written as in Python with literal arguments."""
    if text.lower() == "pinned":
        return "pinned"
    if text.lower() in BUILT_IN:
        return with_settings(built_in(text.lower()), bandwidth="isj")  # the kit judges the thesis's rule
    try:
        call: Any = ast.parse(text.strip(), mode="eval").body
        settings = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
        return built_in(call.func.id.lower(), *map(ast.literal_eval, call.args), **settings)
    except (SyntaxError, AttributeError, TypeError, ValueError) as error:
        cause = f" ({error})" if isinstance(error, TypeError | ValueError) and "malformed" not in str(error) else ""
        forms = f"{', '.join(BUILT_IN)}, pinned or a call such as \"KDE('kdepy', ddof=1)\""
        raise ValueError(f"--family must be {forms}; got {text!r}{cause}") from error


def _backend(name: str) -> Any:
    """The function that module:function names, which may be in the working directory."""
    if ":" not in name:
        raise ValueError(f"name a backend as module:function, or give a file with --results; got {name!r}")
    sys.path.insert(0, os.getcwd())
    try:
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # importing runs the user's code, which can raise anything
        raise ValueError(f"cannot load the backend {name!r}: {type(error).__name__}: {error}") from error


def _batch(args: Namespace) -> ScoreFile:
    if args.example:
        return read_scores(_EXAMPLE, positive=args.positive)
    names = args.score_column, args.label_column
    return read_scores(args.file, *names, decimal_comma=args.decimal_comma, positive=args.positive)


def _family(args: Namespace) -> Family:
    """The one that --family, --bandwidth and --gradient describe."""
    if args.family != "kde":
        if args.bandwidth is not None or args.gradient:
            raise ValueError(f"--bandwidth and --gradient belong to --family kde, not {args.family}")
        return built_in(args.family)
    bandwidth: Any = "auto" if args.bandwidth is None else args.bandwidth.lower()
    with suppress(ValueError):  # what is no number is a rule's name, which KDE checks
        bandwidth = tuple(map(float, bandwidth.split(","))) if "," in bandwidth else float(bandwidth)
    return built_in("kde", bandwidth=bandwidth, gradient=args.gradient or "frozen")
