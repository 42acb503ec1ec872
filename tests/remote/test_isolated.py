import subprocess
import sys

import pytest

from tests.support import isolation, shop


@pytest.mark.timeout(280)
def test_the_ray_tests_pass_in_a_network_of_their_own():
    if not isolation.HAS_RAY or not isolation.can_isolate():
        pytest.skip("it needs Ray, and a network namespace")
    tests = ["tests/api/test_contract.py", "tests/remote/on_ray", "-k", "ray"]
    command = [*isolation.ISOLATE, sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *tests]

    done = subprocess.run(command, cwd=shop.ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "tests/api/test_contract.py ." in done.stdout


def test_ray_is_not_imported_until_it_is_asked_for(store):
    program = (
        "import sys; from cuebook.actors import *\n"
        "with ActorSystem(sys.argv[1]), ActorSystem.connect(sys.argv[1]) as s: s.stats()\n"
        "print('ray' in sys.modules)\n"
        "sys.modules['ray'] = None\n"
        "try: ActorSystem.on_ray(sys.argv[1], shards=2)\n"
        "except CuebookError as error: print(error)"
    )

    imported, refusal = shop.python("-c", program, store).communicate()[0].splitlines()

    assert imported == "False"
    assert "ray extra" in refusal
