"""The thesis's labels whose claims stand under other labels too, and those labels or claim ids."""

COVERED_BY = {
    "eq:tpr-cdf": ["eq:roll-tpr-at-fpr"],
    "eq:fpr-cdf": ["eq:roll-tpr-at-fpr"],
    "eq:grad-balance": ["prop:gradient-balance"],
    "eq:cex2-dv1-db": ["eq:cex2-rho1"],
    "para:gradient-sign-correctness": ["obs:gradient-sign-correctness"],
    "sec:roll-instantiations": ["eq:roll-gradient", "eq:kde-grad-combined"],
    "sec:roll-kde": ["sec:roll-kde-forward", "sec:roll-kde-backward"],
    "sec:roll-implementation": ["sec:roll-numerical-stability", "sec:kde-bandwidth"],
    # Cited in the chapter, but defined in appendices that were not available.
    "eq:sigmoid-kernel": ["sec:roll-kde-forward/kernel"],
    "eq:sigmoid-identity": ["sec:roll-kde-forward/kernel"],
    "eq:kde-grad-y1": ["eq:kde-grad-combined"],
    "eq:kde-grad-tau": ["eq:kde-grad-combined"],
    "eq:kde-dF1-dtau": ["eq:kde-grad-combined"],
    "eq:beta-params": ["eq:roll-fpr-at-tpr/beta"],
    "eq:beta-denom": ["eq:roll-fpr-at-tpr/beta"],
}
