import pytest

from cuebook.actors import ActorSystem
from tests.support import isolation, shop

# Where Ray may not run, `test_isolated.py` runs these where it may.
collect_ignore = ["test_isolated.py"] if isolation.RAY_MAY_RUN else ["on_ray"]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def host(store):
    host = shop.Host(store)
    yield host
    host.kill()


@pytest.fixture
def client(host):
    with ActorSystem.connect(host.path, patience=shop.PATIENCE_S) as system:
        yield system
