"""The Improved Sheather-Jones fixed point (sec:kde-bandwidth), as KDEpy sets it up, and its derivative.

Scores are binned linearly on 1024 points that reach `pad` past each end. With a_k the DCT-II of the bins and N the
number of distinct scores,

    f_s(t) = pi^(2s)/2 sum_k k^(2s) a_k^2 exp(-k^2 pi^2 t)
    t_7 = t,  t_s = (2 c_s K_s / (N f_(s+1)(t_(s+1))))^(2/(3+2s))  for s = 6, ..., 2
    xi(t) = (2 N sqrt(pi) f_2(t_2))^(-2/5)

where c_s = (1 + 2^(-s-1/2))/3 and K_s = (2s-1)!!/sqrt(2 pi). The root of t = xi(t) is a variance in grid widths.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.fftpack import dct  # the same routine as scipy.fft's, which takes as long again to choose a backend

from . import Floats
from .jit import helper, kernel, vector_helper

_BINS = 1024
GRID_STEP = 1 / (_BINS - 1)  # in grid widths
_RUN = 32
_FREQUENCY = (np.pi * np.arange(_BINS)) ** 2
_POWERS = np.array([_FREQUENCY**s / 2 for s in range(8)])
# Stage s is t_s = (_NUMERATOR[s] / (N f_(s+1)))^(2/(3+2s)). Stage 1 is xi itself.
_NUMERATOR = np.array(
    [math.nan, 1 / (2 * math.sqrt(math.pi))]
    + [2 * (1 + 2 ** (-s - 0.5)) / 3 * math.prod(range(1, 2 * s, 2)) / math.sqrt(2 * math.pi) for s in range(2, 7)]
)


class FixedPoint(NamedTuple):
    t: float
    pad: float
    spectrum: Floats
    times: Floats  # t_s at index s


def fixed_point(scores: Floats, pad: float) -> FixedPoint | None:
    """Solve t = xi(t) for sorted scores that are not all equal. None means that no root was bracketed below t = 1."""
    bins = np.zeros(_BINS)
    distinct = _bin(scores, pad, bins)
    spectrum = dct(bins, overwrite_x=True)
    work = np.empty((3, _RUN))
    t = _root(spectrum, distinct, work)
    return FixedPoint(t, pad, spectrum, work[0]) if t < 1 else None


def log_root_gradient(scores: Floats, root: FixedPoint) -> tuple[Floats, float, float]:
    """The derivatives of log t in each score and in the grid's lower and upper end, each times the grid's width.

    The thesis leaves this underived. By the implicit function theorem dt = (d xi at fixed t) / (1 - d xi/dt). We take
    d xi back through the stages, the DCT and the binning. It is piecewise: ties change N, and bins have corners.
    """
    times, power = root.times, root.spectrum**2
    by_power, by_time = np.zeros(_BINS), 1.0  # d log xi, per a_k^2 and per log t_s
    for s in range(2, 8):
        terms = _POWERS[s] * np.exp(-_FREQUENCY * times[s])
        by_f = by_time * -2 / (1 + 2 * s) / (terms @ power)
        by_power += by_f * terms
        by_time = -by_f * times[s] * ((terms * _FREQUENCY) @ power)
    # Entry 0 is zero here, which makes the DCT-III the exact transpose of the DCT-II.
    by_bin = dct(2 * root.spectrum * by_power, type=3) / (1 - by_time)
    by_score = np.empty(scores.size)
    return by_score, *_unbin(scores, root.pad, np.diff(by_bin) * ((_BINS - 1) / scores.size), by_score)


@kernel
def _bin(scores: Floats, pad: float, bins: Floats) -> int:
    """Spread a total mass of 1 over `bins`, and return the number of distinct scores."""
    low = previous = scores[0]
    step = (scores[-1] - low + 2 * pad) / (_BINS - 1)
    distinct, point, count, onward = 1, 0, 0, 0.0
    for score in scores:
        position = (score - low + pad) / step
        if position >= point + 1:  # the scores are sorted, so each interval is summed once and then written
            bins[point] += (count - onward) / scores.size
            bins[point + 1] += onward / scores.size
            point, count, onward = int(position), 0, 0.0
        count += 1
        onward += position - point
        distinct += score != previous
        previous = score
    bins[point] += (count - onward) / scores.size
    bins[point + 1] += onward / scores.size
    return distinct


@kernel
def _unbin(scores: Floats, pad: float, slopes: Floats, by_score: Floats) -> tuple[float, float]:
    step = (scores[-1] - scores[0] + 2 * pad) / (_BINS - 1)
    total = by_top = 0.0
    for i in range(scores.size):
        position = (scores[i] - scores[0] + pad) / step
        by_score[i] = slopes[int(position)]
        total += by_score[i]
        by_top -= by_score[i] * position
    by_top /= _BINS - 1
    return -total - by_top, by_top


@kernel
def _root(spectrum: Floats, distinct: int, work: Floats) -> float:
    """The fixed point, or 1 for none. Ties can give several; this bracket and Brent's method pick KDEpy's.

    SciPy's `brentq` takes the same steps, but its calls through Python would be a fifth of a small batch's time.
    """
    best = 1e-11 + 1e-5 * (min(max(distinct, 50), 1050) - 50)
    f_best = _residual(best, spectrum, distinct, work)
    while f_best <= 0:
        xi = min(best - f_best, 1.0)
        while best <= xi:  # xi increases with t, so no bracket that ends below this value can change sign
            best *= 2
        if best >= 1:
            return 1.0
        f_best = _residual(best, spectrum, distinct, work)

    # The root lies between `best` and `other`; `last` is the estimate before `best`.
    last, f_last = 0.0, _residual(0.0, spectrum, distinct, work)
    other, f_other, step, older_step = last, f_last, best, best
    while True:
        if abs(f_other) < abs(f_best):
            last, f_last, best, f_best, other, f_other = best, f_best, other, f_other, best, f_best
        half, tolerance = (other - best) / 2, 1e-14 * best
        if f_best == 0 or abs(half) <= tolerance:
            if work[0, 7] != best:  # leave the stages' times for the derivative
                _residual(best, spectrum, distinct, work)
            return best
        trial = math.inf
        if abs(older_step) > tolerance and abs(f_best) < abs(f_last):
            inverse_slope = (last - best) / (f_last - f_best)
            if last != other:  # a third point makes the secant an inverse parabola
                inverse_slope -= f_last * ((other - best) / (f_other - f_best) - inverse_slope) / (f_other - f_last)
            trial = -f_best * inverse_slope
        trusted = 2 * abs(trial) < min(abs(older_step), 3 * abs(half) - tolerance)
        older_step, step = (step, trial) if trusted else (half, half)
        last, f_last = best, f_best
        best += step if abs(step) > tolerance else math.copysign(tolerance, half)
        f_best = _residual(best, spectrum, distinct, work)
        if (f_best > 0) == (f_other > 0):
            other, f_other, step, older_step = last, f_last, best - last, best - last


@helper
def _residual(t: float, spectrum: Floats, distinct: int, work: Floats) -> float:
    """t - xi(t). Leaves t_s in work[0, s]."""
    times = work[0]
    times[7] = t
    for s in range(7, 1, -1):
        f = _roughness(s, times[s], spectrum, work[1], work[2])
        if f < 1e-290:
            return -math.inf
        times[s - 1] = (_NUMERATOR[s - 1] / (distinct * f)) ** (2 / (1 + 2 * s))
    return t - times[1]


@vector_helper
def _roughness(s: int, t: float, spectrum: Floats, decay: Floats, shrink: Floats) -> float:
    """f_s(t), in runs of terms. With k = start + j, exp(-c k^2) = exp(-c start^2) decay[j], so exp is rarely called."""
    c, total = math.pi**2 * t, 0.0
    ratio, step, leap = math.exp(-c), math.exp(-2 * c), math.exp(-2 * c * _RUN)
    next_decay = next_shrink = 1.0
    for j in range(decay.size):
        decay[j], shrink[j] = next_decay, next_shrink
        next_decay, next_shrink, ratio = next_decay * ratio, next_shrink * leap, ratio * step
    for start in range(0, _BINS, _RUN):
        head, run = math.exp(-c * start * start), 0.0
        # Well past the peak, which is at c k^2 = s, terms stay below this bound, where a_k^2 has its maximum, 4.
        if c * start * start > 30 and 4 * _POWERS[s, start] * head <= 1e-18 * total:
            break
        powers, a = _POWERS[s][start:], spectrum[start:]
        for j in range(decay.size):
            run += powers[j] * (a[j] * a[j]) * decay[j]
            decay[j] *= shrink[j]
        total += head * run
    return total
