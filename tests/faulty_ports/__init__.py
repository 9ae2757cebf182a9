"""Ports that go wrong as real ones do. Each is `Port` with some steps replaced, and all are in FAULTS."""

from . import by_stage, slips  # noqa: F401  (importing them fills the register)
from .register import FAULTS

LISTED = [name for name, fault in FAULTS.items() if fault.listed]
STAGED = [name for name, fault in FAULTS.items() if fault.stage]
