"""rollref's losses in PyTorch. They need the `torch` extra.

To train, use `ROLLWithLogitsLoss` where you would use `BCEWithLogitsLoss`. `ROLLLoss` is ROLL alone, and needs
`StratifiedBatchSampler`. The four functions are the thesis's loss and gradient as they stand.

Scores are a tensor of shape (n,) or (n, 1), of any float dtype and on any device. Labels, rates and families are as
for the core's losses, and may be tensors. The work is done on the CPU in float64. The loss comes back as a scalar on
the scores' device, in their dtype but at least float32. Only the scores are differentiated, and only once.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    advice = "rollref.torch needs PyTorch; install rollref with its torch extra, rollref[torch]"
    raise ModuleNotFoundError(advice, name="torch") from error

from .._pickles import restore_torch_names
from ._losses import aoc_loss, exact_aoc_loss, fpr_at_tpr_loss, tpr_at_fpr_loss
from ._modules import ROLLLoss, ROLLWithLogitsLoss
from ._sampler import StratifiedBatchSampler

restore_torch_names(ROLLLoss)

__all__ = [
    "ROLLLoss",
    "ROLLWithLogitsLoss",
    "StratifiedBatchSampler",
    "aoc_loss",
    "exact_aoc_loss",
    "fpr_at_tpr_loss",
    "tpr_at_fpr_loss",
]
