"""The input rules: users' scores, labels, rates and options become checked values, or a ValueError."""

import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._numerics import Floats as Floats
from ._numerics.short_floats import as_written, dtype_name, is_short

MAX_SCORES = 10**8
MAX_RATES = 10**4
# Scores stay below this, and widths between its reciprocal and it, so thresholds and gradients cannot overflow.
MAX_MAGNITUDE = 1e300
# One logit alone is trained apart from the other, and then ranks otherwise than the softmax that is served.
TWO_COLUMNS = "for two logits, pass their difference, scores[:, 1] - scores[:, 0]"


class NotFinite(ValueError):
    """A score is NaN or infinite, as after an overflow in the model."""


class Batch(NamedTuple):
    """Finite scores with both classes present. `scores` may be the caller's own array: never keep or change it."""

    scores: Floats
    positive: NDArray[np.bool_]
    shape: tuple[int, ...]
    low: float
    high: float


def as_batch(scores: ArrayLike, labels: ArrayLike) -> Batch:
    """A user's scores and labels, checked."""
    given, marks = as_column("scores", scores), as_column("labels", labels)
    check_lengths(len(given), len(marks))
    positive = decoded(marks.ravel(), given)
    require_classes(positive)
    values = as_scores(given).ravel()
    return Batch(values, positive, given.shape, *finite_range(values))


def as_scores(given: NDArray[Any]) -> Floats:
    """In float64, and copied if they are read-only or unaligned, for which Numba would compile again."""
    values = as_floats("scores", given)
    return values if values.flags.behaved else values.copy()


def extremes(values: Floats) -> tuple[float, float]:
    """The least and the greatest, or NaN twice. On a small batch, min() takes twice as long as argmin()."""
    return values.item(values.argmin()), values.item(values.argmax())


def finite_range(scores: Floats, limit: float = MAX_MAGNITUDE) -> tuple[float, float]:
    """The least and the greatest score. The error names the first that is out of bounds."""
    low, high = extremes(scores)
    if -limit <= low <= high <= limit:
        return low, high
    index = tuple(np.argwhere(~(np.abs(scores) <= limit))[0])
    entry, value = f"scores[{', '.join(map(str, index)) or 0}]", scores[index]
    if math.isfinite(value):
        raise ValueError(f"{entry} is {value:g}, beyond the limit of {limit:g}; rescale them")
    found = "NaN" if math.isnan(value) else "infinite"
    raise NotFinite(f"scores must be finite, but {entry} is {found}; remove it or fix the model's output")


def check_lengths(scores: int, labels: int) -> None:
    if scores != labels:
        raise ValueError(f"scores has {scores} entries but labels has {labels}; give one label per score")


def check_column(name: str, shape: tuple[int, ...]) -> None:
    if not shape or shape[1:] not in ((), (1,)):
        remedy = TWO_COLUMNS if name == "scores" else "pass the positive class's column alone"
        hint = f"; {remedy}" if shape[1:] == (2,) else ""
        raise ValueError(f"{name} must have shape (n,) or (n, 1); got {shape}{hint}")


def varying_classes(batch: Batch, family: str) -> Iterator[tuple[Floats, NDArray[np.intp], float, float]]:
    """Each class's scores (a copy), positions, least and greatest score, for families that need some spread."""
    for name, members in ("negative", ~batch.positive), ("positive", batch.positive):
        positions = np.flatnonzero(members)
        scores = batch.scores.take(positions)
        low, high = extremes(scores)
        if low == high:
            raise ValueError(
                f"scores is constant in the {name} class (all {scores.size} at {low:g}), and {family} needs two "
                "distinct scores in each; use a larger batch, or KDE, which accepts a constant class"
            )
        yield scores, positions, low, high


def as_labels(labels: ArrayLike) -> NDArray[np.bool_]:
    """Which samples are positive."""
    positive = decoded(as_column("labels", labels).ravel())
    require_classes(positive)
    return positive


def by_class(values: ArrayLike, labels: ArrayLike) -> list[Floats]:
    """The negatives' values and the positives', for a batch that a loss has accepted."""
    flat, positive = np.asarray(values, dtype=float).ravel(), np.asarray(labels).ravel() == 1
    return [flat[~positive], flat[positive]]


def as_rates(name: str, rates: ArrayLike) -> Floats:
    """One rate or several, of any framework, as a flat array. `name` is the argument's, for messages."""
    if not isinstance(rates, np.ndarray):
        several = isinstance(rates, list | tuple) or len(getattr(rates, "shape", ())) == 1
        listed: Any = rates
        if several and len(listed) <= MAX_RATES:
            own_dtypes = isinstance(rates, list | tuple)
            rates = [_as_written(unwrapped(rate), rate if own_dtypes else listed) for rate in listed]
        else:
            rates = _as_written(unwrapped(rates), rates)
    values = as_reals(name, rates, MAX_RATES)
    if values.ndim > 1 or values.size == 0:
        raise ValueError(f"{name} must be one rate or a flat, non-empty sequence of rates; got shape {values.shape}")
    values = as_levels(name, values).flatten()
    outside = ~((values > 0) & (values < 1))
    if outside.any():
        raise ValueError(f"{name} must lie strictly between 0 and 1 (5% is 0.05); got {values[outside][0]:g}")
    return values


def one_rate(name: str, value: ArrayLike) -> float:
    rates = as_rates(name, value)
    if rates.size != 1:
        raise ValueError(f"{name} must be one number; got {rates.size}")
    return float(rates[0])


def as_levels(name: str, rates: ArrayLike) -> Floats:
    """An array of rates as float64, in its shape. Those of a lower precision become what their user wrote."""
    values = as_floats(name, rates)
    if not is_short(rates):
        return values
    return np.reshape([_as_written(rate, rates) for rate in values.ravel().tolist()], values.shape)


def _as_written(rate: Any, source: Any) -> Any:
    """`source` is the array or scalar that `rate` was taken from, and has its dtype."""
    return as_written(rate, dtype_name(source)) if type(rate) is float and 0 < rate < 1 and is_short(source) else rate


def as_floats(name: str, values: ArrayLike) -> Floats:
    """Real numbers as float64, and the same array if they already are."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    if type(values) is np.ndarray and values.dtype == np.float32 and values.size <= MAX_SCORES:  # as in training
        return values.astype(np.float64)
    array = as_reals(name, values)
    with np.errstate(over="ignore", under="ignore"):  # a long double that is too large becomes inf, which is refused
        return array.astype(np.float64)


def positive_number(name: str, value: Any) -> float:
    value = unwrapped(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number; got {value!r}")
    return float(value)


def whole_number(name: str, value: Any, *, least: int) -> int:
    value = unwrapped(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more; got {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: Sequence[object]) -> None:
    if not np.isscalar(value) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def unwrapped(value: Any) -> Any:
    """A scalar of NumPy, PyTorch or JAX as Python's own. This takes any dtype and device, unlike np.asarray."""
    return value.item() if getattr(value, "shape", None) in ((), (1,)) and not np.ma.is_masked(value) else value


def as_column(name: str, values: ArrayLike) -> NDArray[Any]:
    """Real numbers of shape (n,) or (n, 1), in their own dtype."""
    array = as_reals(name, values)
    check_column(name, array.shape)
    return array


def as_reals(name: str, values: Any, limit: int = MAX_SCORES) -> NDArray[Any]:
    """At most `limit` real numbers, in their own dtype."""
    if type(values) is np.ndarray and values.dtype.kind in "bif" and values.size <= limit:
        return values
    # The size comes first, since converting a lazy sequence is itself a large allocation.
    size = len(values) if isinstance(values, Sequence) else math.prod(getattr(values, "shape", ()))
    if size > limit:
        raise ValueError(f"{name} has {size:,} entries, beyond the limit of {limit:,}; use fewer")
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; drop those rows from both scores and labels, or fill them")
    try:
        if hasattr(values, "is_cpu"):  # a PyTorch tensor. NumPy lacks bfloat16, and cannot reach a device.
            values = values.cpu().float() if dtype_name(values) == "bfloat16" else values.cpu()
        array = np.asarray(values)
        if array.dtype == object and not any(isinstance(item, str | bytes) for item in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise ValueError(f"{name} must be real numbers that np.asarray can read: {error}") from error
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise ValueError(f"{name} must be real numbers; got dtype {array.dtype}, so convert them first")
    return array


def decoded(labels: NDArray[Any], scores: NDArray[Any] | None = None) -> NDArray[np.bool_]:
    """Which labels are positive. `scores` serve only to tell whether the two arguments were swapped."""
    positive = labels == 1
    negatives = labels.size - np.count_nonzero(positive)
    if np.count_nonzero(labels) != labels.size - negatives and np.count_nonzero(labels == -1) != negatives:
        raise _label_error(np.unique(labels.astype(np.float64)), scores)
    return positive


def _label_error(found: Floats, scores: NDArray[Any] | None) -> ValueError:
    """Names every cause that fits the distinct labels that were `found`."""
    listed = ", ".join(f"{value:g}" for value in found[:5]) + (", ..." if found.size > 5 else "")
    remedies = []
    if scores is not None and any(np.isin(scores, pair).all() for pair in ((0, 1), (-1, 1))):
        remedies.append("the scores look like labels: are the arguments swapped?")
    if ((found > 0) & (found < 1)).any():
        remedies.append("soft labels have no class, and ROLL fits a distribution to each class, so round them")
    else:
        remedies.append("recode them, or to train without the entries of one label, give it as ignore_index")
    return ValueError(f"labels must be 0/1, booleans or -1/+1, but hold {listed}; {' Otherwise, '.join(remedies)}")


def require_classes(positive: NDArray[np.bool_], needs: tuple[int, ...] = (0, 1), *, rows: int = 0) -> None:
    """`rows` is how many samples there were before any was ignored, which tells why there may be none left."""
    if positive.size == 0:
        if rows:
            raise one_class_error("no sample that is not ignored")
        raise ValueError("labels is empty; a batch needs at least one sample of each class")
    count = np.count_nonzero(positive)
    if count == 0 and 1 in needs:
        raise one_class_error("no positive sample")
    if count == positive.size and 0 in needs:
        raise one_class_error("no negative sample")


def one_class_error(lack: str) -> ValueError:
    return ValueError(
        f"labels has {lack}, and ROLL needs both classes; "
        "to train, use roll_with_logits or ROLLWithLogitsLoss, which take any batch, "
        "or put both classes in every batch with rollref.torch.StratifiedBatchSampler or rollref.stratified_batches; "
        "to validate, concatenate all the scores and call the loss once, since a mean over batches is biased"
    )


def require_in_range(grad: Floats, largest: float, dtype: object, cause: str) -> None:
    """For a framework that will cast the gradient to `dtype`, whose `largest` number is given."""
    # On a small batch, max() takes twice as long as argmax().
    if grad.size and abs(grad.item(np.abs(grad).argmax())) > largest:
        raise ValueError(f"the gradient overflows {dtype}; {cause}")
