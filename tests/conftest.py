import pytest
from hypothesis import HealthCheck, settings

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


@pytest.fixture(autouse=True)
def _one_thread():
    with one_thread():
        yield


@pytest.fixture(autouse=True)
def _no_step_summary(monkeypatch):
    """The runs that these tests start, many red on purpose, stay off the CI run's page."""
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
