import os
import signal

import pytest

from benchmarks import sample
from benchmarks.hipho.reader import read_hipho
from tests.support import services
from tests.support.data import REAL_DATA
from tests.support.installation import Installation
from tests.support.judge_server import JudgeServer
from tests.support.scenario import Scenario


def pytest_sessionstart():
    # A shell's background job ignores SIGINT, and so would the commands that tests start and interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    # They are deselected rather than skipped, because OLYGRADE_TEST_NO_SKIPS makes a skip a failure.
    if not os.environ.get("OLYGRADE_TEST_MODEL_URL"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("model_server")])
        items[:] = [item for item in items if not item.get_closest_marker("model_server")]


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("OLYGRADE_TEST_NO_SKIPS"):
        print(f"\n{len(skipped)} tests were skipped, and OLYGRADE_TEST_NO_SKIPS allows none.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def real_data():
    if not (REAL_DATA / "hipho").is_dir():
        pytest.skip("the real exams and solutions are absent; OLYGRADE_TEST_DATA names their directory")
    return REAL_DATA


@pytest.fixture(scope="session")
def hipho(real_data):
    return read_hipho(real_data / "hipho")


@pytest.fixture(scope="session")
def sample_exam():
    return read_hipho(sample.EXAM).exams[0]


@pytest.fixture
def scenario(db, tmp_path):
    return Scenario(tmp_path)


@pytest.fixture
def judge_server():
    with JudgeServer() as server:
        yield server


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


@pytest.fixture
def team_installation(tmp_path):
    if not services.are_installed():
        pytest.skip("the PostgreSQL and Redis servers are not installed")
    return Installation(tmp_path / "team", team=True)
