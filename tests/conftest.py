import pytest
from hypothesis import HealthCheck, settings

from midge.cli import main
from tests.support import SHARED, unavailable

pytest_plugins = ["tests.browser_fixtures", "tests.pico_fixtures"]

settings.register_profile(
    "midge", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("midge")


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings, photos and scenes beside the checkout."""
    if not (SHARED / "recordings").is_dir():
        unavailable(f"no recordings and photos in {SHARED}")
    return SHARED


@pytest.fixture
def midge_cli(capsys, caplog):
    """Run a command in this process: (exit status, standard output, standard error with the warnings)."""

    def run(*arguments):
        caplog.clear()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return status, out, err + "".join(f"{message}\n" for message in caplog.messages)

    return run
