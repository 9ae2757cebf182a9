"""What the thesis promises of a gradient wherever the thresholds fall. Even an undecided case is held to this."""

import numpy as np

from ...properties import imbalance, wrong_signs
from .comparison import Comparison
from .reference import Reference
from .rounding import ULPS
from .tolerances import SAFETY, Tolerances

_IMBALANCE = 0.005  # of the gradient's mass: as much as a case that passes may be off
_LOCALITY_BOUND = 10  # a share is below 4 e^(-d/h); the rest is room for a sum over thresholds and for rounding
_LOCALITY_FLOOR = 1e-4  # of the class's gradient; a smaller stray share could not matter in training
_WIDER_KERNEL = 1.1  # the bound is taken for a kernel this much wider, so that an error in h cannot break it


def broken_promise(comparison: Comparison, tolerances: Tolerances) -> str:
    """The first promise that the gradient breaks, in words, or an empty string."""
    model, answer, limits, rounding = comparison
    family = model.case.family
    noise = answer.grad.size * (rounding.underflow + limits.quantum)
    wrong, evidence = wrong_signs(answer.grad, model.members[1], limits.grad_floor * np.abs(answer.grad).max() + noise)
    if family.freezes_bandwidths and wrong:
        return evidence
    if family.translates(model.fits) and (broken := _out_of_balance(comparison, noise)):
        return broken
    if family.freezes_bandwidths and family.bandwidth_rule in ("given", "silverman"):  # ISJ's bandwidth can jump
        return _not_local(comparison, tolerances, noise)
    return ""


def entry_name(model: Reference, index: int) -> str:
    """One entry of the gradient, for a message."""
    return f"grad[{index}] (score {model.case.scores[index]:.6g}, label {int(model.case.labels[index])})"


def _out_of_balance(comparison: Comparison, noise: float) -> str:
    """prop:gradient-balance."""
    model, answer, limits, rounding = comparison
    # Shares are exponentials of distances in widths, and carry those distances' rounding.
    widths_across = np.ptp(model.classes[model.fixed]) / model.fits[model.fixed].width
    share = _IMBALANCE + SAFETY * limits.rounding + ULPS * limits.eps * widths_across
    if not model.case.family.freezes_bandwidths:  # distances from the mean then enter, and terms can cancel to nothing
        from_centring = SAFETY * ULPS * rounding.std_errors.max()
        share += from_centring
        noise += (limits.grad_floor + from_centring) / model.narrowest
    left, evidence = imbalance(answer.grad, model.members[1])
    return f"out of balance: {evidence}" if left > share * np.abs(answer.grad).sum() + noise else ""


def _not_local(comparison: Comparison, tolerances: Tolerances, noise: float) -> str:
    """obs:gradient-locality. A score that is d further than another from every threshold has a share below 4 e^(-d/h).

    That holds anywhere in a gap.
    """
    model, answer, _, rounding = comparison
    low, high = tolerances.threshold_range
    for k, scores in enumerate(model.classes):
        next_below = scores[scores <= low.min()].max(initial=-np.inf)
        next_above = scores[scores >= high.max()].min(initial=np.inf)
        further = np.maximum(np.maximum(next_below - scores, scores - next_above), 0)
        sizes = np.abs(answer.grad[model.members[k]])
        h = model.bandwidths[k] * (_WIDER_KERNEL + ULPS * rounding.bandwidth_errors[k])
        excess = sizes - (_LOCALITY_BOUND * np.exp(-further / h) + _LOCALITY_FLOOR) * sizes.sum() - noise
        worst = int(excess.argmax())
        if excess[worst] > 0:
            where = entry_name(model, int(np.flatnonzero(model.members[k])[worst]))
            return (
                f"{where} has {sizes[worst] / sizes.sum():.2g} of its class's gradient, though another score is "
                f"{further[worst] / model.bandwidths[k]:.3g} bandwidths nearer to the threshold"
            )
    return ""
