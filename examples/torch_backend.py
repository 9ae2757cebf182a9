"""KDE-ROLL that stays on the device. Try `rollref check examples.torch_backend:staged_backend`.

Every shape is fixed, and nothing branches on a tensor's value, so `kde_roll` compiles into one graph. A class is a mask
over the whole batch. `members` has a row for each class, and so has whatever is computed from it.

It is written for a GPU. On a CPU, a training step with it takes nearly 40 times as long as one with cross-entropy, and
`rollref.torch` is the better choice. Inductor takes minutes to compile it, since the solvers' loops are unrolled.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from rollref import KDE
from rollref.conformance import Case, from_torch

BINS = 1024
DOUBLINGS = 37  # from ISJ's least bracket, 1e-11, to the last one below 1
BRENT_STEPS = 20  # about ten reach float32's precision
HALVINGS = {torch.float32: 40, torch.float64: 64}  # the significand's bits, and some for the bracket's length


def kde_roll(scores: Tensor, labels: Tensor, objective: str, rates: Any, family: KDE) -> dict[str, Tensor]:
    """The loss and its earlier stages.

    Scores of any float dtype, and labels (0/1, booleans or -1/+1), have the shape (n,) or (n, 1). `rates` is a number,
    a list or a tensor. For "aoc" it is None, which stands for 0.01 to 0.99.

    A bad setting or shape raises. A bad value, such as a NaN or a batch of one class, makes the loss and the gradient
    NaN, since raising would wait for the device. A second derivative raises.
    """
    check_settings(scores, labels, objective, rates, family)
    scores = FirstDerivativeOnly.apply(scores.ravel().to(torch.promote_types(scores.dtype, torch.float32)))
    labels = labels.ravel().to(scores.device)
    if rates is None:
        rates = torch.arange(1, 100, dtype=scores.dtype, device=scores.device) / 100
    rates = torch.as_tensor(rates, dtype=scores.dtype, device=scores.device).ravel()

    members, held = torch.stack([labels != 1, labels == 1]), int(objective == "fpr_at_tpr")
    h = family.widen * bandwidths(scores if family.gradient == "adaptive" else scores.detach(), members, family)
    t = thresholds(scores, members[held], h[held], rates)
    z = (t[:, None] - scores) / h[1 - held]
    errors = logsigmoid(-z if held else z).exp()  # sigmoid's own backward is y (1 - y), which is 0 once y rounds to 1
    total = errors.where(members[1 - held], 0).sum() / members[1 - held].sum()
    loss = total / (100 if objective == "aoc" else len(rates))
    return {"loss": loss + nan_if_bad(scores, labels, members, rates), "thresholds": t, "bandwidths": h}


def check_settings(scores: Tensor, labels: Tensor, objective: str, rates: Any, family: KDE) -> None:
    if not isinstance(family, KDE) or family.bandwidth_rule not in ("given", "silverman", "isj"):
        raise NotImplementedError('only KDE, with given, Silverman or ISJ bandwidths; write KDE("isj") for KDE()')
    if (family.bandwidth, family.gradient) == ("isj", "adaptive"):
        raise NotImplementedError("no gradient through ISJ")
    if objective not in ("aoc", "tpr_at_fpr", "fpr_at_tpr"):
        raise ValueError(f"objective must be 'aoc', 'tpr_at_fpr' or 'fpr_at_tpr'; got {objective!r}")
    if rates is None and objective != "aoc":
        raise ValueError(f"{objective} needs a rate")
    if rates is not None and objective == "aoc":
        raise ValueError("aoc takes no rate; for the mean loss at some rates, ask for 'tpr_at_fpr'")
    columns = (scores.numel(),), (scores.numel(), 1)
    if scores.shape not in columns or labels.shape not in columns or scores.numel() < 2:
        raise ValueError("scores and labels must both have shape (n,) or (n, 1), with n at least 2")


class FirstDerivativeOnly(torch.autograd.Function):
    """The identity. `thresholds` attaches only a first derivative, so autograd's second would be wrong."""

    generate_vmap_rule = True

    @staticmethod
    def forward(scores: Tensor) -> Tensor:
        return scores.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is nothing to keep."""

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return NoDerivative.apply(grad) if torch.is_grad_enabled() else grad


class NoDerivative(FirstDerivativeOnly):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        raise RuntimeError("kde_roll has no second derivative")


def nan_if_bad(scores: Tensor, labels: Tensor, members: Tensor, rates: Tensor) -> Tensor:
    """A term whose value and gradient are 0 for a good batch, and NaN for a bad one."""
    coded = (members[1] | (labels == 0)).all() | (members[1] | (labels.to(scores.dtype) == -1)).all()
    good = coded & members.any(1).all() & scores.isfinite().all() & ((rates > 0) & (rates < 1)).all()
    return (scores * torch.where(good, 0.0, math.nan)).sum()


def thresholds(scores: Tensor, member: Tensor, h: Tensor, rates: Tensor) -> Tensor:
    """Bisect with no gradient. Then attach dt/ds = share + (share . z) dh/ds, by adding terms whose value is 0."""
    s, width = scores.detach(), h.detach()
    low, high = (end - width * rates.logit() for end in ends(s, member))
    counts = member.sum() * rates
    for _ in range(HALVINGS[s.dtype]):
        t = (low + high) / 2
        rise = too_low((t[:, None] - s) / width, member, counts)
        low, high = t.where(rise, low), high.where(rise, t)
    z = (t[:, None] - s) / width
    shares = (logsigmoid(z) + logsigmoid(-z)).where(member, -math.inf).softmax(1)  # the kernels underflow in a gap
    return t + (shares * ((scores - s) + z * (h - width))).sum(1)


def too_low(z: Tensor, member: Tensor, counts: Tensor) -> Tensor:
    """Whether more than `counts` lie above. Whole scores go apart from tails, whose logarithms differ even in a gap."""
    above, below, tails = member & (z < 0), member & (z >= 0), logsigmoid(-z.abs())
    surplus = above.sum(1) - counts
    gained = tails.where(below, -math.inf).logsumexp(1).logaddexp(surplus.clamp(min=0).log())
    lost = tails.where(above, -math.inf).logsumexp(1).logaddexp((-surplus).clamp(min=0).log())
    return gained > lost


def ends(scores: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    return scores.where(members, math.inf).amin(-1), scores.where(members, -math.inf).amax(-1)


def std(scores: Tensor, members: Tensor, ddof: int) -> tuple[Tensor, Tensor]:
    """The standard deviation, or 1 if the scores are all equal; and whether they are not."""
    (low, high), n = ends(scores.detach(), members), members.sum(-1)
    lifted = (scores - low[..., None]).where(members, 0)
    squares = (lifted - (lifted.sum(-1) / n)[..., None]).where(members, 0).square().sum(-1)
    return (squares / (n - ddof).clamp(min=1)).where(low < high, 1).sqrt(), low < high


def bandwidths(scores: Tensor, members: Tensor, family: KDE) -> Tensor:
    """(h0, h1) before `widen`: given, or by a rule with its fallbacks and the cap."""
    if not isinstance(family.bandwidth, str):
        pair: Any = family.bandwidth if isinstance(family.bandwidth, tuple) else (family.bandwidth,) * 2
        return torch.stack([scores.new_full((), h) for h in pair])
    scale = std(scores, members.any(0), family.ddof)[0] if family.normalize else scores.new_ones(())
    spread, varies = std(scores, members, 0)
    h = 1.06 * spread * members.sum(1).to(scores.dtype) ** -0.2
    if family.bandwidth == "isj":
        by_isj, found = isj(scores, members, scale)
        h = by_isj.where(found, h)
    return h.where(varies, scale).maximum(1e-4 * scale)


def isj(scores: Tensor, members: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """As `rollref.equations.isj`: each class's h, and whether it has one."""
    low, high = (end[:, None] for end in ends(scores, members))
    lifted, span = (scores - low).where(members, 0), high - low
    step = (span + 2 * (span / 2).maximum(6 * scale)) / (BINS - 1)
    place = (lifted - span / 2) / step + 0.5  # counted from the grid's middle, where float32 has the most digits
    place = place.nan_to_num().clamp(1 - BINS // 2, BINS // 2 - 1)  # only bad scores leave the grid, and must not index
    left, onward, mass = place.floor().long() + BINS // 2 - 1, place - place.floor(), members.to(scores.dtype)
    bins = scores.new_zeros(2, BINS).scatter_add(1, left, mass * (1 - onward)).scatter_add(1, left + 1, mass * onward)
    mirrored = torch.cat([bins, bins.flip(1)], 1) / mass.sum(1, keepdim=True)  # whose FFT has the size of the DCT-II
    log_power = torch.view_as_real(torch.fft.rfft(mirrored))[:, None, 1:BINS].square().sum(-1).log()
    distinct = 1 + (lifted.sort().values.diff() > 0).sum(1, keepdim=True).to(scores.dtype)
    frequency = (math.pi * torch.arange(1, BINS, dtype=scores.dtype, device=scores.device)) ** 2

    def residual(first: Tensor) -> Tensor:
        """t - xi(t), for each class's row of times. In logarithms, since frequency^7 overflows float32."""
        t = first
        for order in 6, 5, 4, 3, 2, 1:
            log_f = ((order + 1) * frequency.log() + log_power - frequency * t[..., None]).logsumexp(-1) - math.log(2)
            t = ((LOG_NUMERATORS[order] - distinct.log() - log_f) * (2 / (3 + 2 * order))).exp()
        return first - t

    tops = (1e-11 + 1e-5 * (distinct.clamp(50, 1050) - 50)) * 2 ** torch.arange(DOUBLINGS, device=scores.device)
    top = tops.where(residual(tops) > 0, 1).amin(1, keepdim=True)
    return (brent(residual, top).sqrt() * span)[:, 0], top[:, 0] < 1


# Each stage of xi is (numerator / (N f))^(2 / (3 + 2 order)). The last is xi itself.
LOG_NUMERATORS = {
    order: math.log(2 * (1 + 2 ** (-order - 0.5)) / 3 * math.prod(range(1, 2 * order, 2)) / math.sqrt(2 * math.pi))
    for order in range(2, 7)
} | {1: -math.log(2 * math.sqrt(math.pi))}


def brent(function: Callable[[Tensor], Tensor], top: Tensor) -> Tensor:
    """Brent's root on [0, top]. Bisection would be shorter, but on ties it can reach another root than KDEpy's.

    A point is a pair of t and the function there. The root lies between `best` and `other`; `last` came before `best`.
    """
    best, last = (torch.stack([t, function(t)]) for t in (top, 0 * top))
    other, step, older_step = last, top, top
    for _ in range(BRENT_STEPS):
        swap = other[1].abs() < best[1].abs()
        last, best, other = best.where(swap, last), other.where(swap, best), best.where(swap, other)
        half, tolerance = (other[0] - best[0]) / 2, torch.finfo(top.dtype).eps * best[0]
        secant, chord = ((point[0] - best[0]) / (point[1] - best[1]) for point in (last, other))
        bend = (last[1] * (chord - secant) / (other[1] - last[1])).where(last[0] != other[0], 0)
        trial = -best[1] * (secant - bend)  # a third point makes the secant an inverse parabola
        trusted = (best[1].abs() < last[1].abs()) & (2 * trial.abs() < older_step.abs().minimum(3 * half.abs()))
        older_step, step = step.where(trusted, half), trial.where(trusted, half)
        t = best[0] + step.where(step.abs() > tolerance, tolerance.copysign(half))  # which closes the bracket
        last, best = best, torch.stack([t, function(t)])
        crossed = (best[1] > 0) == (other[1] > 0)
        moved = best[0] - last[0]
        other, step, older_step = (
            last.where(crossed, other),
            moved.where(crossed, step),
            moved.where(crossed, older_step),
        )
    return best[0].where(best[1].abs() <= other[1].abs(), other[0])


def stages(scores: Tensor, case: Case) -> dict[str, Tensor]:
    """For the conformance kit."""
    family: Any = case.family
    return kde_roll(scores, torch.as_tensor(case.labels), case.objective, case.rate, family)


staged_backend = from_torch(stages)
