import hashlib
from functools import cache, partial

import pytest

from tests.support.flows import Flows
from tests.support.http_server import HttpServer

_scrypt_once = cache(hashlib.scrypt)


@pytest.fixture(autouse=True)
def one_secret_key(monkeypatch):
    """Stretching a key is slow by design, and these tests reopen their stores many times."""
    monkeypatch.setenv("CUEBOOK_SECRET_KEY", "the key of the workflow tests")
    monkeypatch.setattr(hashlib, "scrypt", _scrypt_once)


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
