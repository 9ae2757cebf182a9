"""A caption in LaTeX for each figure of ours, with its settings. The thesis has its own for the other three."""

_FREE_POSITIVE = (
    r"The negatives are $\{-1, 1\}$ and the positives $\{%s, b\}$. The loss is $1 - \mathrm{TPR}$ at an FPR of $1/2$, "
    "under a logistic KDE whose bandwidths follow Silverman's rule."
)

CAPTIONS = {
    "counterexample_1": (
        f"Counterexample 1. {_FREE_POSITIVE % 0} Left: the loss does not depend on $b$ when the bandwidth is refitted. "
        "Right: the fully adaptive derivative is therefore zero, and the frozen one raises $b$."
    ),
    "counterexample_2": (
        rf"Counterexample 2. {_FREE_POSITIVE % 1.05} Left: the loss against $\delta = b - 1.05$, with the bandwidth "
        "refitted. Right: the frozen and the fully adaptive derivative, which have opposite signs. Each is divided by "
        "the size of the frozen one, on a symmetric logarithmic axis. Dots mark the powers of ten."
    ),
    "counterexample_descent": (
        f"Both counterexamples as plain gradient descent on $b$ alone. {_FREE_POSITIVE % 'a'} On the left $a = 0$, and "
        "on the right $a = 1.05$. Each of three starts takes 400 steps at a learning rate of 0.25."
    ),
    "quadrature_error": (
        "The AOC as an integral, less its sum over 99 rates, against the distance between the classes. Each class is "
        "100 unit normal draws, which are kept throughout, and the positives are shifted. The fits are a logistic KDE "
        "with ISJ bandwidths, a Gaussian, and a Beta distribution that takes the scores as logits. The dotted line is "
        "the bound of 0.01."
    ),
    "isj_scale_dependence": (
        "The bandwidth $h$ over the scale $c$, for scores that are 200 quantiles of the unit normal times $c$. A rule "
        "that scales with the scores gives a flat line. ISJ is computed as KDEpy does, on the raw scores and on scores "
        "divided by their standard deviation. The equivariant ISJ is a variant whose grid follows the scores' range, "
        "with its result converted to the logistic kernel."
    ),
}
