"""How figures look in print."""

from contextlib import AbstractContextManager
from typing import Any

from matplotlib import rc_context

TEXT_WIDTH = 390 / 72.27  # inches. The thesis includes each figure at a share of this.
# Figures are drawn at the width at which they are printed, so these are the sizes on the page. Legends are 8.3pt.
_PRINT: Any = {
    "font.family": "serif",
    "mathtext.fontset": "dejavuserif",
    "font.size": 10,
    "axes.labelsize": 9,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.fontsize": 8.5,
    "axes.titlesize": 9,
    "hatch.linewidth": 0.5,
}


def printed_style() -> AbstractContextManager[None]:
    return rc_context(_PRINT)
