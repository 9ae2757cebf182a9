"""The stages in which every port computes, in their order."""

BANDWIDTHS = "bandwidths"  # for the Gaussian and Beta, the fitted parameters
THRESHOLDS = "thresholds"
LOSS = "loss"
GRADIENT = "gradient"
IN_ORDER = BANDWIDTHS, THRESHOLDS, LOSS, GRADIENT

STATE = "state"  # no step of the computation, but an answer that depends on earlier calls


def before(stage: str) -> tuple[str, ...]:
    return IN_ORDER[: IN_ORDER.index(stage)]
