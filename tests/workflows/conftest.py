from functools import partial

import pytest

from tests.support.flows import Flows
from tests.support.http_server import HttpServer


@pytest.fixture
def open_flows(open_harness):
    return partial(Flows, open_harness)


@pytest.fixture
def flows(open_flows):
    return open_flows()


@pytest.fixture
def server():
    with HttpServer() as server:
        yield server
