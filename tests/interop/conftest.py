"""Fixtures for tests that drive the real binary from outside. Run them with `tests/run interop`."""

from contextlib import ExitStack, closing
from functools import partial

import httpx
import pytest

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.remote_fixtures"]

from harness.management import Organization  # noqa: E402
from harness.model import running_model  # noqa: E402
from harness.portico import running_portico  # noqa: E402
from harness.processes import PATIENCE_SECONDS  # noqa: E402
from harness.receiver import running_receiver  # noqa: E402
from support.callers import SDKS, Caller  # noqa: E402


def pytest_collection_modifyitems(items):
    """Modules that wait go first, so that the run does not end with the processor idle."""
    items.sort(key=lambda item: item.get_closest_marker("waits") is None)


@pytest.fixture(scope="module")
def portico_settings():
    """Further variables for the server. A module that needs some overrides this fixture."""
    return {}


@pytest.fixture(scope="module")
def portico(portico_settings):
    """A server for each module, so that a module is free to change platform-wide settings such as prices."""
    with running_portico(**portico_settings) as server:
        yield server


@pytest.fixture
def org(portico):
    return Organization.sign_up(portico.url)


@pytest.fixture(scope="module")
def module_org(portico):
    """For tests that keep out of each other's way, since signing up is slow."""
    return Organization.sign_up(portico.url)


@pytest.fixture
def base(module_org):
    return module_org.add_knowledge_base("Handbook")


@pytest.fixture(params=SDKS)
def sdk(request):
    """Runs a test once with each SDK. Parametrize `sdk` to use only some."""
    return request.param


@pytest.fixture
def connect_with():
    """`connect_with(sdk, agent)` makes a caller that knows only the agent's card URL and key.

    The 1.0 SDKs also take a `binding`, and an `extension` that they ask for with each message.
    """
    with ExitStack() as callers:
        yield lambda sdk, agent, **options: callers.enter_context(
            closing(Caller(sdk, agent.card_url, agent.key, **options))
        )


@pytest.fixture
def connect(connect_with, sdk):
    return partial(connect_with, sdk)


@pytest.fixture
def echo_agent(org):
    return org.expose("Echo", {"kind": "echo"})


@pytest.fixture
def http():
    with httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False) as client:
        yield client


@pytest.fixture
def receiver():
    with running_receiver() as running:
        yield running


@pytest.fixture
def model():
    with running_model() as scripted:
        yield scripted


@pytest.fixture
def llm_agent(org, model):
    """An agent that `model` answers for."""
    provider = org.add_provider("openai", model.base_url)
    # No rate limit, because a test may poll.
    return org.expose("Analyst", {"kind": "llm", "provider": provider, "model": "scripted"}, rate_limit=0)
