import pytest

from tests.robustness.fuzz import fuzz


@pytest.mark.parametrize(
    ("parser", "inputs"), [("starlark", 500), ("stm", 200), ("codec", 3000), ("token", 3000)]
)
def test_mutated_input_is_accepted_or_refused_with_cuebook_s_own_error(parser, inputs):
    assert set(fuzz(parser, range(inputs))) == {"accepted", "refused"}
