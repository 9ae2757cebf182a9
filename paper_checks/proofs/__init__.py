"""The claims that rest on symbolic proofs and on interval arithmetic.

SymPy and python-flint are extras, and the claims must be listed without them. So the modules that record claims import
`algebra`, `symbols`, `printed`, `ties` and `intervals` only inside a proof.
"""

SECTIONS = ("gradients", "properties", "counterexamples", "enclosures")  # importing a module records its claims
