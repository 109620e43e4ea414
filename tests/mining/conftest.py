import pytest

from stream_app.store.database import Store
from tests.mining.partitioned import Partitioned


@pytest.fixture(scope="module")
def model_of(tmp_path_factory):
    """Makes a model from the sessions of each of its partitions."""
    store = Store(tmp_path_factory.mktemp("store"))
    yield lambda *parts: Partitioned(store, parts)
    store.close()
