"""Save every figure as PDF and PNG, and the caption of each of ours as LaTeX."""

import argparse
from pathlib import Path

from rollref._output import print_any_text, save_figure, write_whole

from . import evidence, thesis
from .captions import CAPTIONS
from .style import printed_style

_CAPTION = r"\caption"
FIGURES = (
    thesis.roll_principle,
    thesis.roll_aoc_roc,
    thesis.threshold_weighting,
    evidence.counterexample_1,
    evidence.counterexample_2,
    evidence.counterexample_descent,
    evidence.quadrature_error,
    evidence.isj_scale_dependence,
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m figures", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/figures"), metavar="DIR", help="default: out/figures")
    out = parser.parse_args().out
    print_any_text()
    try:
        out.mkdir(parents=True, exist_ok=True)
        with printed_style():
            for draw in FIGURES:
                for suffix in ".pdf", ".png":  # drawn afresh, since each save moves a constrained layout a little
                    save_figure(out / (draw.__name__ + suffix), draw(), dpi=300)
                if caption := CAPTIONS.get(draw.__name__):
                    write_whole(out / f"{draw.__name__}.tex", f"{_CAPTION}{{{caption}}}\n".encode(), _CAPTION.encode())
                print(out / f"{draw.__name__}.pdf", "with .png and .tex" if caption else "and .png")
    except (OSError, ValueError) as error:
        parser.exit(2, f"figures: {error}\n")


if __name__ == "__main__":
    main()
