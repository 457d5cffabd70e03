import pytest

from tests.model.course import course, fit_small
from tests.running import exit_status


@pytest.fixture(scope="session")
def decisions():
    return course()[0]


@pytest.fixture(scope="session")
def grades():
    return course()[1]


@pytest.fixture(scope="session")
def policy(decisions, grades):
    """HALIDE, trained on the first semester."""
    return fit_small(
        "halide", decisions.query("semester == 'S21'"), grades.query("semester == 'S21'")
    )


@pytest.fixture
def saved(policy, tmp_path):
    policy.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def halide(capsys):
    """Run the command in this process, and give its exit status and all that it printed."""

    def run(*words):
        return exit_status(*words), "".join(capsys.readouterr())

    return run
