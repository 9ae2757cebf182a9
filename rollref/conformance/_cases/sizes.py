"""Cross the size of a batch with each objective, with low rates and with the order of the scores.

A port takes another path once a batch outgrows a block, a tile or a shortlist, and where that happens depends on the
number of rates and on the rate. Large batches are too dear to leave such meetings to chance, so they are listed here.
Like the recipes, nothing here may change without a new format version.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from .factors import Tier, within_reach
from .recipes import Recipe, uniforms

# A size class holds the batches of more than so many scores, up to the next: past a GPU's block of threads, past 2^20
# cells of 99 rates by the scores, and past a 16-bit count.
SIZE_CLASSES = 2**10, 2**14, 2**16
LOW_RATE, VERY_LOW_RATE = 0.1, 0.005  # the most that each may be. For a TPR, they also bound the share that is missed.
_OTHER_CLASS = 301  # scores: odd, and enough for a smooth fit
# With no declaration, the other tiers are left out: a dense port takes seconds for each KDE tier's largest AOC.
_UNDECLARED = "kde-pinned", "gaussian"

# The sizes of the fixed and the measured class. Users' batches fill every block exactly, as an odd size never does.
# The first two make a power of two of the batch alone. The others make one of each class too, in each size class.
_POWERS_OF_TWO = (
    (2**11 - _OTHER_CLASS, _OTHER_CLASS),
    (2**12 - _OTHER_CLASS, _OTHER_CLASS),
    (2**11, 2**11),
    (2**14, 2**14),
    (2**16, 2**16),
)


def crossed_sizes(tiers: Sequence[Tier], objectives: Sequence[str], seed: int, dtype: str) -> Iterator[Recipe]:
    """A case does not depend on what else is declared, so declaring more never tests less."""
    for tier, least in product(tiers, SIZE_CLASSES):
        if not (tier.declared or tier.prefix in _UNDECLARED):
            continue
        u = uniforms(f"{seed} {tier.prefix} over {least}", 3)
        many = least + 1 + 2 * int(u[0] * least / 64)  # odd, so that it fills no block
        for number, (objective, rate, large_class, order) in enumerate(_questions(*u[1:])):
            if objective in objectives:
                name = f"seed{seed}-over{least}-{number}"
                sizes = (_OTHER_CLASS, many) if large_class else (many, _OTHER_CLASS)
                # Two large classes are a case of their own, and halve a dense port's work, which a default run needs.
                if (objective, large_class) == ("aoc", 0) and (least == SIZE_CLASSES[1] or not tier.declared):
                    sizes = many // 2, many // 2 + 1
                recipe = Recipe(name, tier.prefix, tier.family, tier.pinned, objective, rate, sizes=sizes, order=order)
                yield within_reach(recipe, dtype)


def powers_of_two(tiers: Sequence[Tier], objectives: Sequence[str], seed: int, dtype: str) -> Iterator[Recipe]:
    """For the same tiers as `crossed_sizes`."""
    for tier, objective, (number, sizes) in product(tiers, objectives, enumerate(_POWERS_OF_TWO)):
        # The last size is left out for the AOC, where a dense port would need 13 million cells.
        if not (tier.declared or tier.prefix in _UNDECLARED) or (objective == "aoc" and sum(sizes) > SIZE_CLASSES[-1]):
            continue
        rate = LOW_RATE * (0.3 + 0.3 * uniforms(f"{seed} {tier.prefix} power {number}", 1)[0])
        if objective == "fpr_at_tpr":
            rate, sizes = 1 - rate, (sizes[1], sizes[0])
        name = f"seed{seed}-exactly{sum(sizes)}-{number}"
        yield within_reach(Recipe(name, tier.prefix, tier.family, tier.pinned, objective, rate, sizes=sizes), dtype)


def _questions(u: float, v: float) -> list[tuple[str, float | None, int, str]]:
    """Each has an objective, a rate, the class that is large and an order. For a point loss, the fixed class is."""
    low, very_low = LOW_RATE * (0.3 + 0.3 * u), VERY_LOW_RATE * (0.5 + 0.3 * v)
    return [
        ("aoc", None, 0, "shuffled"),
        ("aoc", None, 1, "ascending"),
        ("tpr_at_fpr", low, 0, "shuffled"),
        ("tpr_at_fpr", very_low, 0, "ascending"),
        ("fpr_at_tpr", 1 - low, 1, "descending"),
        ("fpr_at_tpr", 1 - very_low, 1, "shuffled"),
        ("fpr_at_tpr", low, 1, "shuffled"),
        ("fpr_at_tpr", very_low, 1, "ascending"),
    ]
