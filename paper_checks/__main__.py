"""Recompute the evidence for the thesis's claims. Exits with 1 if a computation contradicts a recorded verdict."""

import argparse
import difflib
import json
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from rollref._output import save_figure, write_whole

from . import report
from .labels import COVERED_BY
from .latex import latex_table
from .ledger import CLAIMS, run

CHAPTERS = "formulation kde structure implementation empirical appendix rigorous stronger study"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m paper_checks", description=__doc__)
    parser.add_argument("labels", nargs="*", metavar="LABEL", help="thesis labels or claim ids (default: all)")
    parser.add_argument("--json", action="store_true", help="print a list with one object per claim")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write claims.md, LaTeX tables and any figure")
    parser.add_argument("--slow", action="store_true", help="include the training experiments, up to 20 minutes")
    args = parser.parse_intermixed_args(argv)
    for chapter in CHAPTERS.split():
        import_module(f"{__package__}.{chapter}")
    known = {name for item in CLAIMS for name in (item.id, item.label)} | COVERED_BY.keys()
    for label in args.labels:
        if label not in known:
            near = " or ".join(difflib.get_close_matches(label, known, 3, 0.4))
            parser.exit(2, f"paper_checks: no claim has the label {label!r}{f'; try {near}' if near else ''}\n")

    wanted = {name for label in args.labels for name in COVERED_BY.get(label, [label])}
    chosen = [item for item in CLAIMS if not wanted or {item.id, item.label} & wanted]
    try:
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
        outcomes = [run(item, args.slow) for item in chosen]
        if args.out:
            files = {
                f"{table.name}.tex": latex_table(table)
                for table in [report.verdict_table(outcomes), *report.tables(outcomes)]
            }
            for name, text in (files | {"claims.md": report.as_markdown(outcomes)}).items():
                write_whole(args.out / name, text.encode())
            for table in report.tables(outcomes):
                if table.figure:
                    save_figure(args.out / "study.png", table.figure(), dpi=110)
        print(json.dumps(report.as_records(outcomes), indent=1) if args.json else report.as_text(outcomes))
    except OSError as error:
        parser.exit(2, f"paper_checks: {error}\n")
    contradicted = [outcome for outcome in outcomes if outcome.confirmed is False]
    for outcome in contradicted:
        print(f"CONTRADICTED {outcome.claim.id}: {outcome.evidence}", file=sys.stderr)
    return 1 if contradicted else 0


if __name__ == "__main__":
    sys.exit(main())
