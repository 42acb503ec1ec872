import json
from contextlib import ExitStack

import pytest
import urllib3

from tests.support import shop

EXAMPLE = shop.ROOT / "docs/examples/webapp"
CLAIM = {"employee": "E-17", "cents": 1250}


@pytest.fixture
def start(store):
    with ExitStack() as running:

        def start_one(script, *arguments):
            process = running.enter_context(shop.python(EXAMPLE / script, store, *arguments))
            running.callback(process.terminate)
            return process

        yield start_one


def test_workers_start_a_claim_and_take_its_approval_across_the_owners_death(start):
    owner, url, workers = start("owner.py"), start("web.py", 0).stdout.readline().strip(), set()

    def call(method, path, body=None):
        response = urllib3.request(method, url + path, body=json.dumps(body), timeout=60)
        workers.add(response.headers["Worker"])
        return response.status, response.json()

    assert call("PUT", "/expenses/A1", CLAIM) == (200, "RUNNING")
    decision = owner.stdout.readline().split()[-1]
    assert call("PUT", "/expenses/A1", CLAIM) == (200, "RUNNING")
    assert call("PUT", "/expenses/A1", CLAIM | {"cents": 9})[0] == 409
    assert call("PUT", "/expenses/A2", {"cents": "all"})[0] == 400
    assert call("GET", "/expenses/A2")[0] == 404
    assert call("POST", "/decisions/guess", "approve")[0] == 403

    owner.kill()
    owner.wait()
    start("owner.py")

    assert call("POST", decision, "approve") == (200, "queued")
    assert call("POST", decision, "reject") == (200, "duplicate")
    assert shop.until(lambda: call("GET", "/expenses/A1") == (200, "paid 1250 cents"))
    assert shop.until(lambda: call("GET", "/expenses/A1")[0] == 200 and len(workers) > 1)
