import numpy  # noqa: F401  pytester would unload it after a test, and it cannot load twice.
import pytest
from hypothesis import HealthCheck, settings

from tests.projects import Project
from xaibench.plugin.threads import one_thread

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.filter_too_much, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True)
def _one_thread():
    with one_thread():
        yield


@pytest.fixture(autouse=True)
def _inner_runs_stand_alone(monkeypatch):
    """The runs that these tests start stay off the CI run's page, and are not xdist workers."""
    for name in ("GITHUB_STEP_SUMMARY", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT"):
        monkeypatch.delenv(name, raising=False)
