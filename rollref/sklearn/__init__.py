"""A linear classifier for scikit-learn that is trained for one rate, and scorers that judge it there.

They need the `sklearn` extra.
"""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "sklearn":
        raise
    advice = "rollref.sklearn needs scikit-learn; install rollref with its sklearn extra, rollref[sklearn]"
    raise ModuleNotFoundError(advice, name="sklearn") from error

from ._classifier import ROLLClassifier
from ._scorers import fpr_at_tpr_scorer, tpr_at_fpr_scorer

__all__ = ["ROLLClassifier", "fpr_at_tpr_scorer", "tpr_at_fpr_scorer"]
