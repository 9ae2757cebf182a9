"""Record a proof where it is written."""

from collections.abc import Callable

from ..ledger import HOLDS, PROOF, SYMPY, Claim, record, statement_of

IMPLICIT = "the implicit function theorem for tau, which needs f0(tau) > 0"
CHAIN = "the chain rule, with v a differentiable function of its own class's scores"
UNCAPPED = "Silverman's rule with the population variance, where the cap does not apply"


def proof(label: str, *, assumes: str, rejects: str) -> Callable[[Callable[[], None]], None]:
    """The function's docstring is the statement. It derives a formula, rejects a slip, and evaluates it on the code."""

    def recording(derive: Callable[[], None]) -> None:
        def check() -> str:
            derive()
            return f"Assumes {assumes}. Rejects {rejects}. Matches rollref.equations and the fast path."

        record(Claim(f"{label}/proof", label, HOLDS, PROOF, statement_of(derive), check, needs=SYMPY))

    return recording
