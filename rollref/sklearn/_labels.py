"""Which of two labels is the positive one."""

import numbers
from typing import Any

from numpy.typing import NDArray


def positive_index(classes: NDArray[Any], pos_label: Any) -> int:
    """Its place in the two sorted `classes`. Of numbers the larger is positive, and of words none is guessed."""
    first, second = classes.tolist()
    if pos_label is None:
        if not isinstance(second, numbers.Real):
            raise ValueError(
                f"a rate needs to know which of the labels {first!r} and {second!r} is positive; give pos_label"
            )
        return 1
    if pos_label not in (first, second):
        raise ValueError(f"pos_label is {pos_label!r}, but the labels are {first!r} and {second!r}")
    return int(pos_label == second)
