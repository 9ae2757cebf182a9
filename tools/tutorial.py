"""Run the two guides that draw, check what they print, and save their pictures: `python -m tools.tutorial`."""

import doctest
import re
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = PAGE, LINEAR = ROOT / "docs/tutorial/README.md", ROOT / "docs/linear.md"
_BLOCK_OR_PICTURE = re.compile(r"(?ms)^```pycon\n(.*?)^```|^!\[[^]]*\]\(([\w/-]+\.png)\)")


def run(folder: Path, page: Path = PAGE) -> int:
    """Save each picture as the figure that the code above it left open. Returns how many examples failed."""
    names: dict[str, Any] = {}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    with chdir(ROOT):
        for code, picture in _BLOCK_OR_PICTURE.findall(page.read_text()):
            if code:
                block = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
                runner.run(block, clear_globs=False)
                names = block.globs
            else:
                (number,) = pyplot.get_fignums()
                pyplot.figure(number).savefig(folder / picture, dpi=110)
                pyplot.close(number)
    return runner.failures


if __name__ == "__main__":
    sys.exit(sum(run(page.parent, page) for page in PAGES) > 0)
