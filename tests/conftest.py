import os

import pytest
from hypothesis import HealthCheck, settings

from rollref._cli import main

os.environ.update(MPLBACKEND="Agg", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # each worker has one core
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def cli(capsys):
    """Run the command in this process, and return its status, output and errors."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="also run the long matrices, as .ci/run --all does")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--exhaustive"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]
