"""Save every figure as PDF and PNG."""

import argparse
import logging
from pathlib import Path
from typing import Any

from matplotlib import rc_context

from . import evidence, thesis

FIGURES = (
    thesis.roll_principle,
    thesis.roll_aoc_roc,
    thesis.threshold_weighting,
    evidence.counterexample_1,
    evidence.counterexample_2,
    evidence.quadrature_error,
    evidence.isj_scale_dependence,
)
PRINT: Any = {"font.family": "serif", "mathtext.fontset": "dejavuserif", "pdf.fonttype": 42, "savefig.dpi": 300}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m figures", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/figures"), metavar="DIR", help="default: out/figures")
    out = parser.parse_args().out
    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it frets over dates in Matplotlib's own fonts
    try:
        out.mkdir(parents=True, exist_ok=True)
        with rc_context(PRINT):
            for draw in FIGURES:
                figure = draw()
                figure.savefig(out / f"{draw.__name__}.pdf", metadata={"CreationDate": None})  # same bytes each run
                figure.savefig(out / f"{draw.__name__}.png")
                print(out / f"{draw.__name__}.pdf", "and .png")
    except OSError as error:
        parser.exit(2, f"figures: {error}\n")


if __name__ == "__main__":
    main()
