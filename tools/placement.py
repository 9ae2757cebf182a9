"""Score how often a red run names the right stage: `python -m tools.placement [NAME ...]`."""

import sys
import time

from rollref import conformance
from tests.faulty_ports import FAULTS, STAGED

PLACED = 0.9  # the share of a port's failures that must lie in the right stage


def is_placed(report: conformance.Report, stage: str) -> bool:
    """Whether that stage has nearly all the failures, and state is blamed only if it is at fault."""
    blames_state_wrongly = stage != "state" and report.stages["state"]
    return bool(report.failed) and len(report.stages[stage]) >= PLACED * len(report.failed) and not blames_state_wrongly


def main(names: list[str]) -> None:
    for shown, keys in ("every stage", None), ("only (loss, grad)", ("loss", "grad")):
        score = 0
        for name in names:
            start, mistake = time.perf_counter(), FAULTS[name]
            report = conformance.check(mistake.backend(keys))
            score += is_placed(report, mistake.stage)
            counts = {heading: len(ids) for heading, ids in (report.stages | report.unplaced).items() if ids}
            verdict = "placed" if is_placed(report, mistake.stage) else "MISSED"
            seconds = time.perf_counter() - start
            print(f"{verdict} {mistake.stage}/{name}: {counts} {list(report.diagnoses)} {seconds:.1f} s", flush=True)
        print(f"Showing {shown}: {score} of {len(names)} placed.")


if __name__ == "__main__":
    main(sys.argv[1:] or STAGED)
