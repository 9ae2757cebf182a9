"""Name the mistakes behind the failures, but only on evidence that would also have cleared them.

A suspect turns a trial into the one that a backend with that mistake would pass. It is named when the failures pass
under it, and when the cases that it would have spoilt did not pass as they were.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from ._forms import FORMS, fitted
from ._judge import FAILED, PASSED, Answer, Trial, judge
from ._mistakes import MISTAKES, Suspect

Story = tuple[Suspect, ...]  # one suspect, or two that meet
_PROBES, _PAIR_PROBES, _WITNESSES = 14, 4, 48
_SMALL = 20_000  # scores; beyond this, pairs are too slow to search


def diagnose(failures: dict[str, Trial], passes: dict[str, Trial]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Each mistake with the failures that it explains, and its advice."""
    left, named = dict(failures), list[Suspect]()
    found: dict[str, list[str]] = {}
    while left and (story := _best(left, passes, named, pairs=False) or _best(left, passes, named, pairs=True)):
        named += [suspect for suspect in story if suspect not in named]
        # Once established, mistakes also account for the cases that are too blunt to have established them.
        stories = [story] if len(left) == 1 else [*combinations(named, 1), story, *combinations(named, 2)]
        before = len(left)
        for id_, trial in list(left.items()):
            for suspects in stories:
                if (retrial := _retried(trial, suspects)) and judge(retrial).status != FAILED:
                    for name in {suspect.name for suspect in suspects}:
                        found.setdefault(name, []).append(id_)
                    del left[id_]
                    break
        if len(left) == before:
            break
    advice = {suspect.name: suspect.advice for suspect in reversed(named) if suspect.name in found}
    return {
        name: [id_ for id_ in failures if id_ in ids] for name in reversed(advice) if (ids := set(found[name]))
    }, advice


def _best(left: dict[str, Trial], passes: dict[str, Trial], named: list[Suspect], *, pairs: bool) -> Story | None:
    """The story with the most support. Of equals, the first: listed mistakes come before mere forms."""
    stories: dict[Any, Story] = {}
    probes = [t for t in left.values() if not pairs or 6 <= t.answer.grad.size <= _SMALL]
    for trial in _spread(probes, _PAIR_PROBES if pairs else _PROBES):
        for story in _pairs(trial) if pairs else ((suspect,) for suspect in _suspects(trial)):
            key = tuple(suspect.key for suspect in story)
            if key not in stories and _proves(_retried(trial, story)):
                if len(left) == 1 and not passes:  # with nothing to weigh it against, the first is the best
                    return story
                stories[key] = story
    witnesses = _spread(left.values(), _WITNESSES)
    support = [(_support(story, witnesses, passes, named), story) for story in stories.values()]
    count, story = max(support, key=lambda pair: pair[0], default=(0, ()))
    return story if count >= min(3, len(left)) else None


def _support(story: Story, failures: list[Trial], passes: dict[str, Trial], named: list[Suspect]) -> int:
    """How many failures prove the story, or 0 if the evidence is against it."""
    retrials = [(trial, _retried(trial, story)) for trial in failures]
    verdicts = [(trial, retrial, judge(retrial).status) for trial, retrial in retrials if retrial]
    proofs = [trial for trial, retrial, status in verdicts if status in retrial.proof]
    if len(story) == 2:  # each half must be needed
        needs_both = [t for t in proofs if not any(_proves(_retried(t, (s,))) for s in story)]
        if all(suspect in named for suspect in story) or len(needs_both) < min(2, len(failures)):
            return 0
    # A backend can have one code path for each family and objective, and the mistake in only some of them.
    # Only a sharp case earns it that allowance, since many mistakes look alike in a blunt one.
    sharp = any(status == PASSED for _, _, status in verdicts)
    scopes = set(map(_scope, proofs if sharp else failures))
    by_form = any(suspect.by_form for suspect in story)
    unexplained = sum(
        status == FAILED and _scope(trial) in scopes and (by_form or _would_fail(trial, story))
        for trial, _, status in verdicts
    )
    in_scope = _spread((trial for trial in passes.values() if _scope(trial) in scopes), _WITNESSES)
    cleared = sum(_fails(_retried(trial, story)) for trial in in_scope)
    odds = max(suspect.odds if suspect.by_form else 1 for suspect in story)
    convincing = len(proofs) >= odds * unexplained and len(proofs) > 10 * cleared
    return len(proofs) if convincing else 0


def _suspects(trial: Trial) -> Iterator[Suspect]:
    yield from MISTAKES
    yield from fitted(trial)
    yield from FORMS


def _pairs(trial: Trial) -> Iterator[Story]:
    for i, first in enumerate(singles := list(_suspects(trial))):
        if first.last or not (halfway := _retried(trial, (first,))):
            continue
        seconds = [*MISTAKES[i + 1 :], *fitted(halfway), *FORMS] if i < len(MISTAKES) else singles[i + 1 :]
        yield from (
            (first, second) for second in seconds if second.name != first.name and not first.factor & second.factor
        )


def _retried(trial: Trial, story: Story) -> Trial | None:
    with suppress(ValueError):  # a mistake can take a bandwidth or a fit beyond rollref's limits
        for suspect in sorted(story, key=lambda suspect: suspect.last):
            if not (retrial := suspect.undo(trial)):
                return None
            trial = retrial
        return trial
    return None


def _proves(trial: Trial | None) -> bool:
    if not trial or not trial.proof:
        return False
    if len(trial.proof) == 1:  # a glance spares most full judgements
        loss = trial.model.losses(trial.thresholds).sum()
        if not abs(trial.answer.loss - loss) <= 0.01 * loss + 2e-4:
            return False
        grad, share = trial.wanted()[1], trial.limits.sharpness + trial.limits.rounding
        if not np.abs(trial.answer.grad - grad).max() <= share * np.abs(grad).max():
            return False
    return judge(trial).status in trial.proof


def _would_fail(trial: Trial, story: Story) -> bool:
    """Whether the mistake matters in this case at all."""
    return _fails(_retried(trial._replace(answer=Answer(*trial.model.exact, None)), story))


def _fails(trial: Trial | None) -> bool:
    return trial is not None and judge(trial).status == FAILED


def _scope(trial: Trial) -> tuple[Any, ...]:
    family = trial.model.case.family
    return family.name, family.bandwidth_rule, family.freezes_bandwidths, trial.model.case.objective


def _spread(trials: Iterable[Trial], most: int) -> list[Trial]:
    """Cheap trials, evenly from the first to the last."""
    every = list(trials)
    cheap = [trial for trial in every if trial.answer.grad.size <= 700] or every
    return [cheap[i * len(cheap) // most] for i in range(most)] if len(cheap) > most else cheap
