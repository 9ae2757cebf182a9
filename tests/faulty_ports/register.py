"""What is recorded of a faulty port."""

import warnings
from typing import NamedTuple

import numpy as np

from .port import Port

HIDDEN = "loss", "grad"


class Fault(NamedTuple):
    steps: dict  # the methods of `Port` that it replaces
    words: tuple = ()  # a right diagnosis contains one of these; with none, any diagnosis is a wrong one
    stage: str = ""  # the first that is wrong, for the ports on which placement is scored
    listed: bool = False  # whether its name is one that the kit knows

    def backend(self, keys=None, dtype=np.float32):
        """A new port, with no memory yet, that shows these keys or else all."""
        port = type("Faulty", (Port,), self.steps)(dtype)

        def answer(case):
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                stages = port.stages(case)
            return {key: value for key, value in stages.items() if keys is None or key in keys}

        return answer


FAULTS = {}


def fault(name, *words, **steps):
    FAULTS[name] = Fault(steps, words)


def listed(name, **steps):
    FAULTS[f"listed: {name}"] = Fault(steps, (name,), listed=True)


def mistake(stage, step, *words):
    """Record the port in which this function replaces the method `step`."""
    return lambda function: FAULTS.update({function.__name__: Fault({step: function}, words, stage)})
