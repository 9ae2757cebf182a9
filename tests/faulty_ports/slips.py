"""Slips in blocks and buffers, number widths, epsilons, options, solvers and form, and those that the kit lists."""

from dataclasses import replace

import numpy as np
from KDEpy.bw_selection import silvermans_rule
from scipy.special import expit, ndtr, softmax

from examples.host_bandwidths import isj

from .port import Port as P
from .register import fault, listed


def after(change):
    """Alter the finished loss and gradient."""

    def call(p, case):
        stages = P.stages(p, case)
        stages["loss"], stages["grad"] = change(p, stages["loss"], stages["grad"])
        return stages

    return call


def with_family(**changes):
    def call(p, case):
        settings = {name: value for name, value in changes.items() if hasattr(case.family, name)}
        return P.stages(p, replace(case, family=replace(case.family, **settings)))

    return call


def with_widths(change):
    def bandwidths(p, classes):
        h, slopes = P.bandwidths(p, classes)
        return change(p, h, classes), slopes

    return bandwidths


def first(values, count):
    return values * (np.arange(values.shape[-1]) < count)


def kernels(p, z):
    return np.exp(p.log_kernel(z))


def normalised(values):
    return values / values.sum(axis=1, keepdims=True)


def on_held(p, grads, change):
    return P.join(p, [change(g) if k == p.held else g for k, g in enumerate(grads)])


def halvings(count=64, stop=0.0):
    def thresholds(p, scores, h, rates):
        low, high = p.bracket(scores, h, rates)
        for _ in range(count):
            t = (low + high) / 2
            miss = p.mean(p.cdf((scores - t[:, None]) / h)) - rates
            if np.abs(miss).max() < stop:
                break
            low, high = np.where(miss > 0, t, low), np.where(miss > 0, high, t)
        return t

    return thresholds


def margin(m):
    return lambda p, s, h, rates: (s.min() - m * h + 0 * rates, s.max() + m * h + 0 * rates)


def newton(p, scores, h, rates):
    t = np.quantile(scores, 1 - rates).astype(p.dtype)
    for _ in range(3):
        z = (t[:, None] - scores) / h
        t = t + np.clip(np.nan_to_num((p.mean(p.cdf(-z)) - rates) / p.density(z, h).sum(axis=1)), -2 * h, 2 * h)
    return t


def tabulated(p, scores, h, rates):
    grid = np.linspace(scores.min() - 20 * h, scores.max() + 20 * h, 1024)
    return np.interp(1 - rates, expit((grid[:, None] - scores[:4096]) / h).mean(axis=1), grid).astype(p.dtype)


def cached(key):
    memory = {}
    return with_widths(
        lambda p, h, classes: memory.setdefault(key(p, classes), h) if "pinned" not in p.case.tags else h
    )


def stale(memory={}):  # noqa: B006
    def join(p, grads):
        last, memory[p.scores.size] = memory.get(p.scores.size, 0), P.join(p, grads)
        return memory[p.scores.size] + last

    return join


def grid(rates, weight=0.01):
    return {
        "rates": lambda p: P.rates(p) if p.case.rate else rates.astype(p.dtype),
        "weight": lambda p, r: P.weight(p, r) if p.case.rate else weight,
    }


def to_ends(p, z, h):
    shares = np.zeros_like(z)
    shares[:, z[0].argmin()] += 0.5
    shares[:, z[0].argmax()] += 0.5
    return shares


def through_std(p, loss, grad):
    if not (getattr(p.family, "gradient", "") == "frozen" and p.family.normalize and np.ptp(p.scores)):
        return loss, grad
    centred = (p.scores - p.scores.mean(dtype=float)) / p.scores.std(dtype=float)
    return loss, grad - (grad @ centred) * centred / grad.size


def saturating(p, z):
    return np.log(expit(z) * (1 - expit(z)))


def finite_shares(p, z, h):
    return np.nan_to_num(P.shares(p, z, h), nan=1 / z.shape[1])


def divided_by(change):
    return lambda p, batch: p.dtype(change(p.std(batch, p.family.ddof))) if p.family.normalize and np.ptp(batch) else 1


# Blocks and buffers
fault("last partial warp dropped from the CDF", mean=lambda p, x: first(x, max(x.shape[1] // 32 * 32, 32)).mean(axis=1))
fault(
    "last partial block dropped past 1,024",
    mean=lambda p, x: first(x, max(x.shape[1] // 1024 * 1024, 1024)).mean(axis=1),
)
fault(
    "mean over the padded length",
    mean=lambda p, x: x.sum(axis=1) / (x.shape[1] if x.shape[1] < 256 else -(-x.shape[1] // 256) * 256),
)
fault(
    "mean of block means",
    mean=lambda p, x: np.mean([x[:, i : i + 512].mean(axis=1) for i in range(0, x.shape[1], 512)], axis=0),
)
fault("one block of 1,024 threads writes the gradient", join=lambda p, grads: first(P.join(p, grads), 1024))
fault(
    "shares normalised per block",
    shares=lambda p, z, h: np.hstack(
        [softmax(p.log_kernel(z[:, i : i + 2048]), axis=1) for i in range(0, z.shape[1], 2048)]
    ),
)
fault("buffer of 4,096 for the threshold", thresholds=lambda p, s, h, r: P.thresholds(p, s[:4096], h, r))
fault("buffer of 1,024 negatives", thresholds=lambda p, s, h, r: P.thresholds(p, s if p.held else s[:1024], h, r))
fault("grid limit of 65,535 positives", join=lambda p, g: P.join(p, [g[0], first(g[1], 65535)]))
fault(
    "last element of a full block skipped",
    join=lambda p, g: P.join(p, [first(x, x.size - (x.size % 128 == 0)) for x in g]),
)
fault("zero padding joins the std", std=lambda p, s, ddof: np.r_[s, np.zeros(-s.size % 8, s.dtype)].std(ddof=ddof))
fault("gradient buffer not cleared", join=stale())
fault("bandwidths cached by shape", bandwidths=cached(lambda p, c: (c[0].size, c[1].size, repr(p.family))))
fault("only 64 thresholds in the backward", density=lambda p, z, h: first(P.density(p, z, h).T, 64).T)
fault("rule on a subsample of 10,000", rule=lambda p, s: P.rule(p, s[:10_000]))
fault(
    "AOC thinned on a large batch",
    density=lambda p, z, h: (
        P.density(p, z, h) * (2 * (np.arange(len(z)) % 2)[:, None] if len(z) == 99 and z.size > 2**18 else 1)
    ),
)
# Index and number widths
fault("16-bit count", density=lambda p, z, h: P.density(p, z, h) * z.shape[1] / (z.shape[1] % 65536))
fault(
    "signed 16-bit count in Silverman's rule",
    rule=lambda p, s: P.rule(p, s) * (min(s.size, 32767) / s.size) ** (-0.2 * (p.family.bandwidth == "silverman")),
)
fault("8-bit positions", join=lambda p, g: P.join(p, [x[np.arange(x.size) % 256] for x in g]))
fault(
    "n0 * n1 overflows 32 bits",
    stages=after(
        lambda p, loss, g: (loss, g * (-1 if (p.case.labels == 0).sum() * p.case.labels.sum() >= 2**31 else 1))
    ),
)
fault("scores cast to float16", split=lambda p: [s.astype(np.float16).astype(p.dtype) for s in P.split(p)])
fault(
    "thresholds cached in float16",
    thresholds=lambda p, s, h, r: P.thresholds(p, s, h, r).astype(np.float16).astype(p.dtype),
)
fault("no gradient at a loss near 1", stages=after(lambda p, loss, grad: (loss, grad * (loss < 0.999))))
fault("rate rounded to a percent", rates=lambda p: np.clip(P.rates(p).round(2), 0.01, 0.99))
fault(
    "one-pass variance",
    std=lambda p, s, ddof: np.sqrt(max((s * s).mean() - s.mean() ** 2, 1e-36) * s.size / max(s.size - ddof, 1)),
)
fault(
    "ties scattered once",
    join=lambda p, g: P.join(
        p,
        [x * np.isin(np.arange(x.size), np.unique(s, return_index=True)[1]) for x, s in zip(g, p.split(), strict=True)],
    ),
)
# Epsilons and clamps
fault("std + 1e-8", "epsilon", scale=divided_by(lambda std: std + 1e-8))
fault("sqrt(var + 1e-5)", "epsilon", scale=divided_by(lambda std: np.sqrt(std**2 + 1e-5)))
fault("std floored at 1e-4", "epsilon", scale=divided_by(lambda std: max(std, 1e-4)))
fault("every std + 1e-6", "epsilon", std=lambda p, s, ddof: s.std(ddof=ddof) + p.dtype(1e-6))
fault(
    "kernel sum floored at 1e-10",
    "floor",
    thresholds=halvings(stop=1e-7),  # which can stop deep in a gap; the example's own solver keeps to the edge
    shares=lambda p, z, h: kernels(p, z) / np.maximum(kernels(p, z).sum(axis=1, keepdims=True), 1e-10),
)
fault(
    "density + 1e-12",
    "floor",
    shares=lambda p, z, h: kernels(p, z) / h / (kernels(p, z).sum(axis=1, keepdims=True) / h + 1e-12),
)
fault("shares without logs", thresholds=halvings(stop=1e-7), shares=lambda p, z, h: normalised(kernels(p, z)))
fault("z clamped to 30", log_kernel=lambda p, z: P.log_kernel(p, np.clip(z, -30, 30)))
fault("kernel cut at 12 bandwidths", "floor", "sigmoid", density=lambda p, z, h: P.density(p, z, h) * (np.abs(z) < 12))
fault("sigmoid times one minus sigmoid", "sigmoid", log_kernel=saturating, shares=finite_shares)
fault("exp overflows in the kernel", log_kernel=lambda p, z: np.log(np.exp(-z) / (1 + np.exp(-z)) ** 2))
fault("rate clamped to 1e-3", rates=lambda p: np.clip(P.rates(p), 1e-3, 1 - 1e-3))
fault(
    "rate at least one score",
    thresholds=lambda p, s, h, r: P.thresholds(p, s, h, np.maximum(r, 0.5 / s.size) if p.case.rate else r),
)
fault("gradient clipped to 10", stages=after(lambda p, loss, g: (loss, np.clip(g, -10, 10))))
fault("small gradients flushed", "no gradient", stages=after(lambda p, loss, g: (loss, g * (np.abs(g) > 1e-7))))
fault("loss clamped to 1e-4", stages=after(lambda p, loss, g: (max(loss, 1e-4), g)))
fault("scores clamped to 1e4", split=lambda p: [np.clip(s, -1e4, 1e4) for s in P.split(p)])
fault("given bandwidths capped too", bandwidths=with_widths(lambda p, h, c: [max(x, p.dtype(1e-4)) for x in h]))
fault(
    "bandwidth at most the class's range",
    bandwidths=with_widths(lambda p, h, c: [min(x, np.ptp(s) or x) for x, s in zip(h, c, strict=True)]),
)
fault("constant below a std of 1e-5", rule=lambda p, s: P.rule(p, s) if s.std() > 1e-5 else 1.0)
fault("constant tested by std == 0", rule=lambda p, s: P.rule(p, s) if np.ptp(s) else 1.0 if s.std() == 0 else 0.0)
fault("no guard for an all-equal batch", scale=lambda p, b: p.std(b, p.family.ddof) if p.family.normalize else 1)
# Options that interact
fault("widen before the cap", widened=lambda p, h: max(p.family.widen * h, 1e-4))
fault("no cap", widened=lambda p, h: p.family.widen * h)
fault("cap at 1e-3", widened=lambda p, h: p.family.widen * max(h, 1e-3))
fault("widen at least 1", "widen", widened=lambda p, h: max(p.family.widen, 1) * max(h, 1e-4))
fault("widen skips the constant fallback", "widen", widened=lambda p, h: h if h == 1 else P.widened(p, h))
fault("widen ignored", "widen", stages=with_family(widen=1))
fault("widen only the negatives", bandwidths=with_widths(lambda p, h, c: [h[0], h[1] / p.family.widen]))
fault(
    "widen dropped when not normalising",
    "widen",
    widened=lambda p, h: P.widened(p, h) if p.family.normalize else max(h, 1e-4),
)
fault("always normalises", stages=with_family(normalize=True))
fault("never normalises", stages=with_family(normalize=False))
fault("ddof ignored", "ddof", stages=with_family(ddof=0))
fault("ddof reaches Silverman's rule", "ddof", std=lambda p, s, ddof: s.std(ddof=p.family.ddof))
fault(
    "each class normalised alone",
    bandwidths=with_widths(
        lambda p, h, c: (
            h
            if p.family.bandwidth != "isj"
            else [p.dtype(P.widened(p, isj(s.astype(float) / (s.std() or 1))) * (s.std() or 1)) for s in c]
        )
    ),
)
fault(
    "ISJ replaced below 16 scores",
    rule=lambda p, s: P.rule(p, s) if s.size >= 16 or not np.ptp(s) else 1.06 * s.std() * s.size**-0.2,
)
fault("ISJ on distinct scores", rule=lambda p, s: P.rule(p, np.unique(s) if p.family.bandwidth == "isj" else s))
fault(
    "adaptive ignores the batch std",
    "adaptive",
    log_std_slope=lambda p, s: P.log_std_slope(p, s) * (s.size < p.scores.size),
)
fault(
    "the smaller class taken as positive",
    "labels swapped",
    stages=lambda p, c: P.stages(p, replace(c, labels=1 - c.labels) if c.labels.mean() > 0.5 else c),
)
fault(
    "reflection keeps the bandwidths in place",
    "bandwidths swapped",
    bandwidths=with_widths(lambda p, h, c: h[::-1] if p.held else h),
)
fault("reflection's sign lost", "factor -1", stages=after(lambda p, loss, g: (loss, -g if p.held else g)))
# Solvers
fault("bracket of 3 bandwidths", "bracket", bracket=margin(3))
fault("bracket of 10 bandwidths", "bracket", bracket=margin(10))
fault("bracket of 10 units", "bracket", bracket=lambda p, s, h, r: margin(10)(p, s, 1, r))
fault("16 halvings", "rates missed", thresholds=halvings(16))
fault("three Newton steps", thresholds=newton)
fault("threshold from a table", "rates missed", thresholds=tabulated)
fault("empirical quantile", thresholds=lambda p, s, h, r: np.quantile(s, 1 - r).astype(p.dtype))
# Slips of form
fault("threshold detached", "no gradient for the class that sets", join=lambda p, g: on_held(p, g, np.zeros_like))
fault(
    "gradient left sorted",
    "permuted",
    join=lambda p, g: P.join(p, [x[s.argsort()] for x, s in zip(g, p.split(), strict=True)]),
)
fault("gradient left split by class", "permuted", join=lambda p, g: np.concatenate(g))
fault("labels swapped", "labels swapped", stages=lambda p, c: P.stages(p, replace(c, labels=1 - c.labels)))
fault("percent", "factor 100", stages=after(lambda p, loss, g: (100 * loss, 100 * g)))
fault("gradient averaged over the batch", "factor 1/n", stages=after(lambda p, loss, g: (loss, g / g.size)))
fault("negatives' gradient times n0", "factor n0", join=lambda p, g: P.join(p, [g[0] * g[0].size, g[1]]))
fault("midpoint grid", "grid: midpoints", **grid((np.arange(100) + 0.5) / 100))
fault("linspace grid", "grid: linspace", **grid(np.linspace(0.01, 0.99, 100)))
fault("range(1, 99)", "grid: off by one", **grid(np.arange(1, 99) / 100))
fault(
    "divisor 99 and a flipped sign",
    "divisor 99",
    "factor -1",
    **grid(np.arange(1, 100) / 100, 1 / 99),
    join=lambda p, g: -P.join(p, g),
)
fault(
    "swapped bandwidths and a detached threshold",
    "bandwidths swapped",
    "no gradient",
    bandwidths=with_widths(lambda p, h, c: h[::-1]),
    join=lambda p, g: on_held(p, g, np.zeros_like),
)

# The mistakes that the kit lists by name.
listed("divisor 99", weight=lambda p, rates: 1 / rates.size)
listed("rate not complemented", rates=lambda p: 1 - P.rates(p))
listed("wrong ddof", std=lambda p, s, ddof: s.std(ddof=1))
listed(
    "KDEpy's Silverman",
    rule=lambda p, s: (
        silvermans_rule(s.astype(float)[:, None])
        if p.family.bandwidth == "silverman" and p.family.gradient == "frozen" and np.ptp(s)
        else P.rule(p, s)
    ),
)
listed(
    "v used as h", bandwidths=with_widths(lambda p, h, c: [1 / x for x in h] if p.family.gradient == "frozen" else h)
)
listed("bandwidths swapped", bandwidths=with_widths(lambda p, h, c: h[::-1] if p.family.gradient == "frozen" else h))
listed(
    "gradient through the bandwidth",
    stages=lambda p, c: (
        with_family(gradient="adaptive")(p, c) if getattr(c.family, "bandwidth", 0) == "silverman" else P.stages(p, c)
    ),
)
listed("gradient through the batch std", stages=after(through_std))
listed("frozen where adaptive", stages=with_family(gradient="frozen"))
listed(
    "1/std factor left out",
    stages=after(lambda p, loss, g: (loss, g * p.scale(p.scores) if hasattr(p.family, "widen") else g)),
)
listed("rates missed", thresholds=halvings(stop=1e-4), bracket=margin(20))
listed("autodiff through bisection", shares=to_ends)
listed(
    "Gaussian kernel",
    cdf=lambda p, z: ndtr(z),
    log_kernel=lambda p, z: -z * z / 2 - p.dtype(np.log(2 * np.pi) / 2),
    bracket=margin(20),
)


# These two are right on every small batch.
def in_whole_tiles(p, z, h):
    rows = max(2**20 // p.scores.size, 1)
    return P.density(p, z, h) * (np.arange(len(z)) < (len(z) // rows * rows or len(z)))[:, None]


def from_a_shortlist(p, scores, h, rates):
    if p.held or rates.max() > 0.1 or scores.size <= 1024:
        return P.thresholds(p, scores, h, rates)
    return P.thresholds(p, np.sort(scores)[-1024:], h, np.minimum(rates * p.dtype(scores.size / 1024), p.dtype(0.999)))


fault("the last partial tile of rates is lost", density=in_whole_tiles)
fault("only the top 1,024 negatives at a low FPR", thresholds=from_a_shortlist)


def in_blocks(count):
    """How many of `count` items a loop reaches, if it takes its last block's length as count % 2048."""
    return (-(-count // 2048) - 1) * 2048 + count % 2048


def batch_in_blocks(p, grads):
    return P.join(p, grads) * (np.arange(p.scores.size) < in_blocks(p.scores.size))


def class_in_blocks(label):
    def join(p, grads):
        grads[label] = grads[label] * (np.arange(grads[label].size) < in_blocks(grads[label].size))
        return P.join(p, grads)

    return join


fault("the batch's last block has n % 2048 scores", join=batch_in_blocks)
fault("the negatives' last block has n % 2048 scores", join=class_in_blocks(0))
fault("the positives' last block has n % 2048 scores", join=class_in_blocks(1))
