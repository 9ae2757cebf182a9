"""The families: how a distribution is fitted to each class. `protocol` says what one must provide."""

from .beta import Beta
from .gaussian import Gaussian
from .kde import KDE
from .protocol import Family

# The one list. The command, the conformance kit, the tracers and the tests all take their families from here.
BUILT_IN: dict[str, type[Family]] = {kind.name: kind for kind in (KDE, Gaussian, Beta)}
