"""rollref's losses as JAX losses. They need the `jax` extra.

Scores are an array of shape (n,) or (n, 1), of any float dtype. Labels and rates are as for the core's losses, and may
be traced; the family is static. The work is done on the CPU in float64, whatever JAX's own precision. The loss comes
back as a scalar in the scores' dtype, but at least float32. Only the scores are differentiated, and only once.

To train, use `roll_with_logits`, or `roll_loss` for ROLL alone. The other four functions are the thesis's loss and
gradient as they stand.

Bad input raises at once, or while tracing if it is known by then. What shows only inside a compiled program, such as
a score that is NaN, makes the loss and the gradient NaN, and the logger "rollref.jax" reports the cause.
"""

try:
    import jax  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "jax":
        raise
    advice = "rollref.jax needs JAX; install rollref with its jax extra, rollref[jax]"
    raise ModuleNotFoundError(advice, name="jax") from error

from ._losses import aoc_loss, exact_aoc_loss, fpr_at_tpr_loss, roll_loss, roll_with_logits, tpr_at_fpr_loss

__all__ = ["aoc_loss", "exact_aoc_loss", "fpr_at_tpr_loss", "roll_loss", "roll_with_logits", "tpr_at_fpr_loss"]
