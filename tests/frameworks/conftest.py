"""Fixtures for tests with real agent frameworks. Run them with `tests/run frameworks`."""

import pytest

from harness.management import Organization
from harness.portico import running_portico


@pytest.fixture(scope="module")
def portico():
    with running_portico() as server:
        yield server


@pytest.fixture
def org(portico):
    return Organization.sign_up(portico.url)
