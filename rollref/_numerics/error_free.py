"""Sums and products together with their rounding errors."""

from .jit import helper


@helper
def two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b, and its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@helper
def two_product(a: float, b: float) -> tuple[float, float]:
    """a * b, and its rounding error (Dekker)."""
    product, a_head, b_head = a * b, leading_bits(a), leading_bits(b)
    a_tail, b_tail = a - a_head, b - b_head
    return product, ((a_head * b_head - product) + a_head * b_tail + a_tail * b_head) + a_tail * b_tail


@helper
def leading_bits(x: float) -> float:
    """The leading 26 bits of x (Veltkamp's split). Their product with a count is exact."""
    stretched = x * (2.0**27 + 1)
    return stretched - (stretched - x)
