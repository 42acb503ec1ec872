import uuid

import pytest

from cuebook.actors import ActorSystem
from tests.support import isolation, shop

# Where Ray may not run, `tests/remote/test_isolated.py` runs these again where it may.
WAYS = ["local", "connect", *(["ray"] if isolation.RAY_MAY_RUN else [])]


@pytest.fixture(scope="module", params=WAYS)
def system(request, tmp_path_factory):
    """The shop, reached in each of the three ways. Tests share it, so each has a `namespace`."""
    path = tmp_path_factory.mktemp("store")
    if request.param == "local":
        with ActorSystem(path, **shop.OPTIONS) as system:
            yield system
    elif request.param == "connect":
        host = shop.Host(path)
        with ActorSystem.connect(path) as system:
            yield system
        host.stop()
    else:
        with ActorSystem.on_ray(path, shards=2, **shop.OPTIONS) as system:
            yield system
        ActorSystem.stop_shards(path)


@pytest.fixture
def namespace():
    return uuid.uuid4().hex
