"""A linear classifier for scikit-learn that is trained for one rate, and the means to judge it there.

They need the `sklearn` extra.
"""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "sklearn":
        raise
    advice = "rollref.sklearn needs scikit-learn; install rollref with its sklearn extra, rollref[sklearn]"
    raise ModuleNotFoundError(advice, name="sklearn") from error

from .._pickles import restore_sklearn_names
from ._classifier import ROLLClassifier
from ._counts import fpr_at_tpr, tpr_at_fpr
from ._scorers import fpr_at_tpr_scorer, tpr_at_fpr_scorer

restore_sklearn_names()

__all__ = ["ROLLClassifier", "fpr_at_tpr", "fpr_at_tpr_scorer", "tpr_at_fpr", "tpr_at_fpr_scorer"]
