"""Forty ports, each with one mistake in a known stage, and none of them in the kit's catalogue on purpose.

`python -m tools.placement` scores the kit on them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import erf, expit, logit, softmax

from rollref.conformance import Case

from .port import Array, Port
from .register import mistake


def memory(port: Port) -> dict[Any, Any]:
    """What a port keeps between calls."""
    return vars(port).setdefault("kept", {})


def by_silverman(port: Port, scores: Array) -> bool:
    return port.settings.bandwidth == "silverman" and bool(np.ptp(scores))


@mistake("bandwidths", "rule")
def silverman_with_a_fourth_root(port: Port, scores: Array) -> Any:
    return 1.06 * scores.std() * scores.size**-0.25 if by_silverman(port, scores) else Port.rule(port, scores)


@mistake("bandwidths", "rule")
def silverman_counts_the_whole_batch(port: Port, scores: Array) -> Any:
    return 1.06 * scores.std() * port.scores.size**-0.2 if by_silverman(port, scores) else Port.rule(port, scores)


@mistake("bandwidths", "rule")
def rule_converted_to_a_logistic_scale(port: Port, scores: Array) -> Any:
    return Port.rule(port, scores) * np.sqrt(3) / np.pi


@mistake("bandwidths", "scale")
def normalised_by_the_root_mean_square(port: Port, batch: Array) -> Any:
    return np.sqrt(np.mean(batch * batch)) if port.settings.normalize and np.ptp(batch) else port.dtype(1)


@mistake("bandwidths", "bandwidths")
def one_bandwidth_for_both_classes(port: Port, classes: list[Array]) -> Any:
    h, slopes = Port.bandwidths(port, classes)
    return [(h[0] + h[1]) / 2] * 2, [(slopes[0] + slopes[1]) / 2] * 2


@mistake("bandwidths", "widened")
def widened_twice(port: Port, h: Any) -> Any:
    return port.settings.widen * Port.widened(port, h)


@mistake("bandwidths", "rule")
def constant_class_gets_a_tenth(port: Port, scores: Array) -> Any:
    return Port.rule(port, scores) if np.ptp(scores) else 0.1


@mistake("bandwidths", "gaussian_fit")
def gaussian_centred_on_the_median(port: Port, scores: Array) -> Any:
    return np.median(scores), port.std(scores, port.family.ddof)


@mistake("thresholds", "thresholds")
def plotting_positions_for_rates(port: Port, scores: Array, h: Any, rates: Array) -> Array:
    return Port.thresholds(port, scores, h, (rates * scores.size + 0.5) / (scores.size + 1))


@mistake("thresholds", "thresholds")
def solved_with_the_other_bandwidth(port: Port, scores: Array, h: Any, rates: Array) -> Array:
    return Port.thresholds(port, scores, port.bandwidths(port.split())[0][1 - port.held], rates)


@mistake("thresholds", "thresholds")
def solved_on_the_whole_batch(port: Port, scores: Array, h: Any, rates: Array) -> Array:
    return Port.thresholds(port, port.scores, h, rates)


@mistake("thresholds", "thresholds")
def solved_on_distinct_scores(port: Port, scores: Array, h: Any, rates: Array) -> Array:
    return Port.thresholds(port, np.unique(scores), h, rates)


@mistake("thresholds", "thresholds")
def absolute_tolerance_on_the_threshold(port: Port, scores: Array, h: Any, rates: Array) -> Array:
    return np.round(Port.thresholds(port, scores, h, rates), 3)


@mistake("thresholds", "thresholds")
def six_steps_of_false_position(port: Port, scores: Array, h: Any, rates: Array) -> Array:
    def excess(t: Array) -> Array:
        return expit((scores - t[:, None]) / h).mean(axis=1) - rates

    low, high = port.bracket(scores, h, rates)
    for _ in range(6):
        t = low + (high - low) * np.nan_to_num(excess(low) / (excess(low) - excess(high)), posinf=0, neginf=0)
        low, high = np.where(excess(t) > 0, t, low), np.where(excess(t) > 0, high, t)
    return t


@mistake("thresholds", "bracket")
def bracket_shifted_the_wrong_way(port: Port, scores: Array, h: Any, rates: Array) -> Any:
    return scores.min() + h * logit(rates), scores.max() + h * logit(rates)


@mistake("thresholds", "normal_quantiles")
def logistic_stand_in_for_the_probit(port: Port, rates: Array) -> Array:
    return -logit(rates) / port.dtype(1.702)


@mistake("loss", "total")
def trapezoid_end_added(port: Port, losses: Array) -> Any:
    return losses.sum() if port.case.rate else losses.sum() + 0.5


@mistake("loss", "errors")
def the_rate_and_not_the_error(port: Port, z: Array) -> Array:
    return 1 - Port.errors(port, z)


@mistake("loss", "errors")
def errors_counted_without_the_kernel(port: Port, z: Array) -> Array:
    return (z > 0).mean(axis=1)


@mistake("loss", "errors")
def errors_over_one_score_too_many(port: Port, z: Array) -> Array:
    return expit(z).sum(axis=1) / (z.shape[1] + 1)


@mistake("loss", "errors")
def erf_stand_in_for_the_sigmoid(port: Port, z: Array) -> Array:
    return port.mean((1 + erf(z * np.sqrt(np.pi) / 4)) / 2)


@mistake("loss", "weight")
def weighted_by_the_measured_class(port: Port, rates: Array) -> float:
    return Port.weight(port, rates) * float(np.mean(port.case.labels != port.held))


@mistake("loss", "total")
def running_total_in_float16(port: Port, losses: Array) -> Any:
    return port.dtype(np.cumsum(losses.astype(np.float16))[-1])


@mistake("loss", "total")
def last_rate_left_out_of_the_sum(port: Port, losses: Array) -> Any:
    return losses[: max(losses.size - 1, 1)].sum()


@mistake("gradient", "shares")
def equal_shares(port: Port, z: Array, h: Any) -> Array:
    return np.full_like(z, 1 / z.shape[1])


@mistake("gradient", "shares")
def shares_by_the_cdf(port: Port, z: Array, h: Any) -> Array:
    return softmax(-np.logaddexp(0, -z), axis=1)


@mistake("gradient", "shares")
def softmax_over_the_rates(port: Port, z: Array, h: Any) -> Array:
    return softmax(port.log_kernel(z), axis=0)


@mistake("gradient", "shares")
def nearest_score_takes_all(port: Port, z: Array, h: Any) -> Array:
    return (np.arange(z.shape[1]) == np.abs(z).argmin(axis=1)[:, None]).astype(z.dtype)


@mistake("gradient", "log_kernel")
def kernel_denominator_not_squared(port: Port, z: Array) -> Array:
    return -np.abs(z) - np.log1p(np.exp(-np.abs(z)))


@mistake("gradient", "density")
def chain_rule_divides_by_h_twice(port: Port, z: Array, h: Any) -> Array:
    return Port.density(port, z, h) / h


@mistake("gradient", "log_std_slope")
def std_slope_with_n_less_one(port: Port, scores: Array) -> Array:
    return Port.log_std_slope(port, scores) * scores.size / max(scores.size - 1, 1)


@mistake("gradient", "join")
def each_class_centred(port: Port, grads: list[Array]) -> Array:
    return Port.join(port, [grad - grad.mean() for grad in grads])


@mistake("state", "rates")
def rate_fixed_when_a_shape_is_compiled(port: Port) -> Array:
    return memory(port).setdefault((port.scores.size, port.case.objective), Port.rates(port))


@mistake("state", "stages")
def labels_cached_by_length(port: Port, case: Case) -> Any:
    return Port.stages(port, replace(case, labels=memory(port).setdefault(case.labels.size, case.labels)))


@mistake("state", "scale")
def running_average_of_the_std(port: Port, batch: Array) -> Any:
    now = Port.scale(port, batch)
    memory(port)["std"] = 0.9 * memory(port).get("std", now) + 0.1 * now
    return memory(port)["std"]


@mistake("state", "thresholds")
def bracket_around_the_last_thresholds(port: Port, scores: Array, h: Any, rates: Array) -> Array:
    exact = Port.thresholds(port, scores, h, rates)
    last = memory(port).get(rates.size, exact)
    memory(port)[rates.size] = np.clip(exact, last - 4 * h, last + 4 * h)
    return memory(port)[rates.size]


@mistake("state", "total")
def loss_accumulator_never_cleared(port: Port, losses: Array) -> Any:
    memory(port)["sum"] = memory(port).get("sum", 0) + losses.sum()
    return memory(port)["sum"]


@mistake("state", "stages")
def answers_memoised_by_the_scores(port: Port, case: Case) -> Any:
    key = case.scores.tobytes(), case.labels.tobytes(), case.objective, case.rate, type(case.family)
    if key not in memory(port):
        memory(port)[key] = Port.stages(port, case)
    return memory(port)[key]


@mistake("state", "thresholds")
def buffer_keeps_a_larger_batch(port: Port, scores: Array, h: Any, rates: Array) -> Array:
    buffer = np.r_[scores, memory(port).get("buffer", scores)[scores.size :]]
    memory(port)["buffer"] = buffer[:256]
    return Port.thresholds(port, buffer[: -(-scores.size // 8) * 8], h, rates)


@mistake("state", "widened")
def schedule_advanced_by_each_call(port: Port, h: Any) -> Any:
    memory(port)["calls"] = memory(port).get("calls", 0) + 1
    return Port.widened(port, h) * 0.5 ** (memory(port)["calls"] // 400)
