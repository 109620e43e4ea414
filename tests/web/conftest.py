from contextlib import ExitStack

import pytest

from tests.web.serving import BASKETS, TOKENS, served


@pytest.fixture
def start(tmp_path_factory, monkeypatch):
    """Starts servers on empty models."""
    with ExitStack() as stack:

        def start(tokens=False, **options):
            for name, token in TOKENS.items():
                monkeypatch.setenv(name, token if tokens else "")
            return stack.enter_context(served(tmp_path_factory.mktemp("model"), **options))

        yield start


@pytest.fixture
def site(start):
    return start().fill(BASKETS)


@pytest.fixture
def locked(start):
    return start(tokens=True).fill(BASKETS)
