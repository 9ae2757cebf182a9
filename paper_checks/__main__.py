"""Recompute the evidence for the thesis's claims. Exits with 1 if a computation contradicts a recorded verdict."""

import argparse
import difflib
import json
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from figures.style import printed_style
from rollref._output import save_figure, write_whole

from . import claims, proofs
from .claims.labels import COVERED_BY
from .experiments import workers
from .ledger import CLAIMS, STORED_EVIDENCE, Claim, Outcome, run
from .reporting.latex import save_latex
from .reporting.markdown import as_markdown, experiment_tables
from .reporting.tables import verdict_table
from .reporting.text import as_records, as_text


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m paper_checks", description=__doc__)
    parser.add_argument("labels", nargs="*", metavar="LABEL", help="thesis labels or claim ids (default: all)")
    parser.add_argument("--json", action="store_true", help="print a list with one object per claim")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write claims.md, LaTeX tables and any figure")
    parser.add_argument("--slow", action="store_true", help="include the training experiments")
    args = parser.parse_intermixed_args(argv)
    try:
        chosen = _chosen(args.labels)
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
        with workers.keeping_runs_in((args.out or Path("out")) / "runs"):
            outcomes = [run(item, args.slow) for item in chosen]
            if args.out:
                _write(outcomes, args.out)
        print(json.dumps(as_records(outcomes), indent=1) if args.json else as_text(outcomes))
    except (LookupError, OSError, ValueError) as error:
        parser.exit(2, f"paper_checks: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "paper_checks: interrupted; the same command goes on from the last finished run\n")
    contradicted = [outcome for outcome in outcomes if outcome.confirmed is False]
    for outcome in contradicted:
        print(f"CONTRADICTED {outcome.claim.id}: {outcome.evidence}", file=sys.stderr)
    return 1 if contradicted else 0


def _chosen(labels: Sequence[str]) -> list[Claim]:
    """The claims with these labels or ids, or else all of them."""
    for package in claims, proofs:
        for section in package.SECTIONS:
            import_module(f"{package.__name__}.{section}")
    known = {name for item in CLAIMS for name in (item.id, item.label)} | COVERED_BY.keys()
    for label in labels:
        if label not in known:
            near = " or ".join(difflib.get_close_matches(label, known, n=3, cutoff=0.4))
            raise LookupError(f"no claim has the label {label!r}" + (f"; try {near}" if near else ""))
    wanted = {name for label in labels for name in (label, *COVERED_BY.get(label, ()))}
    return [item for item in CLAIMS if not wanted or {item.id, item.label} & wanted]


def _write(outcomes: Sequence[Outcome], folder: Path) -> None:
    _write_text(folder / "claims.md", as_markdown(outcomes))
    if any(outcome.claim.slow and outcome.table for outcome in outcomes):
        _write_text(folder / "experiment-tables.md", experiment_tables(outcomes))
    if slow := {outcome.claim.id: outcome.evidence for outcome in outcomes if outcome.claim.slow and outcome.confirmed}:
        _write_text(folder / STORED_EVIDENCE.name, json.dumps(slow, indent=1) + "\n")
    for table in verdict_table(outcomes), *(outcome.table for outcome in outcomes if outcome.table):
        save_latex(table, folder)
        if table.runs:
            _write_text(folder / f"{table.name}-runs.csv", table.runs)
        if table.picture:
            with printed_style():
                for name in table.picture.files:  # drawn afresh, since each save moves a constrained layout a little
                    save_figure(folder / name, table.picture.draw(), dpi=table.picture.dpi)


def _write_text(path: Path, text: str) -> None:
    """Each kind of file that we write has a first line of its own."""
    write_whole(path, text.encode(), mark=text.partition("\n")[0].encode())


if __name__ == "__main__":
    sys.exit(main())
