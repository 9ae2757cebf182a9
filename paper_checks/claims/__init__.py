"""The thesis's statements, each with the computation behind its verdict. There is a module for each section."""

# In the thesis's order, which is the order of the report. Importing a module records its claims.
SECTIONS = (
    "problem_formulation",
    "framework",
    "aoc",
    "kde",
    "properties",
    "normalisation",
    "bandwidth",
    "bandwidth_freeze",
    "beyond",
    "theory",
    "wide_limit",
    "functions",
    "bandwidth_in_training",
    "known_optimum",
    "protocol",
)
