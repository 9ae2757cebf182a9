"""Print every speed and memory figure. Needs the `torch`, `jax` and `sklearn` extras."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from . import logits, losses
from .checkouts import against_a_checkout
from .losses import SIZES
from .racing import in_a_new_process
from .tables import Row, Table, parser_with_out, report


def logit_losses() -> Table:
    rows: list[Row] = []
    for front_end in logits.FRONT_ENDS:
        found = [in_a_new_process(logits.seconds_and_cost_of_weights, front_end, n) for n in SIZES]
        rows.append([f"{front_end}, ms", *(1e3 * seconds for seconds, _ in found)])
        rows.append([f"{front_end}, with weights / without", *(cost for _, cost in found)])
    return Table("With logits", [f"`roll_with_logits(fpr={logits.FPR})`", *(f"n = {n:,}" for n in SIZES)], rows)


def training_steps(device: str = "cpu") -> Iterator[Table]:
    from . import training_step  # which loads PyTorch, and must stay out of the other contenders' processes

    found = [in_a_new_process(training_step.step_ratios, n, device) for n in training_step.SIZES]
    rows: list[Row] = [[name, *(ratios[name] for _, ratios in found)] for name in found[0][1]]
    rows.append(["Cross-entropy's step itself, ms", *(1e3 * seconds for seconds, _ in found)])
    header = ["A step's time over cross-entropy's", *(f"n = {n:,}" for n in training_step.SIZES)]
    yield Table("A training step" if device == "cpu" else "A training step on a GPU", header, rows)
    by_front_end = in_a_new_process(training_step.columns_over_loop)
    yield Table("Several labels", ["14 columns of 256 scores", "One call / a loop"], list(by_front_end.items()))


def linear_fits() -> Table:
    from . import linear  # which loads scikit-learn

    return Table("Linear fits", ["Figure", "Measured"], in_a_new_process(linear.fitting))


def measured(args: argparse.Namespace) -> Iterator[Table]:
    everything = not (args.sizes or args.against or args.step or args.logits or args.linear)
    if everything or args.sizes:
        yield losses.against_peers(args.sizes or SIZES, args.seeds, args.plot)
    if everything:
        yield losses.hard_scores(args.seeds)
        yield losses.other_figures(args.seeds)
    if everything or args.logits:
        yield logit_losses()
    if everything or args.step:
        yield from training_steps(args.step or "cpu")
    if everything or args.linear:
        yield linear_fits()
    if args.against:
        yield against_a_checkout(args.against, args.seeds)


def main() -> None:
    parser = parser_with_out(__doc__)
    parser.prog = "python -m benchmarks"
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--sizes", type=int, nargs="+", choices=SIZES, help="only the peers, at these sizes")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also save a plot of the peers' times")
    parser.add_argument("--against", type=Path, metavar="DIR", help="only compare with the rollref in this checkout")
    parser.add_argument("--step", nargs="?", const="cpu", choices=("cpu", "cuda"), help="only a training step")
    parser.add_argument("--logits", action="store_true", help="only roll_with_logits, in each front end")
    parser.add_argument("--linear", action="store_true", help="only the fits of ROLLClassifier")
    args = parser.parse_args()
    if args.against and not (args.against / "rollref/__init__.py").is_file():
        parser.error(f"{args.against} is no checkout of rollref")
    # Workers inherit one core, since XLA has no setting that holds it to one thread.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", JAX_PLATFORMS="cpu")
    if hasattr(os, "sched_setaffinity") and args.step != "cuda":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    report(measured(args), args.out)


if __name__ == "__main__":
    main()
