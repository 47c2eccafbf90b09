"""An absurdly long number in an argument gets one message."""

import pytest

from tests.tables import audit, customers
from trueup import InputError

TABLE = customers(50)


@pytest.mark.parametrize("name", ["seed", "jobs", "customers", "capacity", "value", "positive", "target"])
def test_an_integer_of_5000_digits_is_refused(name):
    with pytest.raises(InputError, match=f"`{name}` is too large"):
        audit(TABLE, **{name: 10**4999})


@pytest.mark.parametrize("pattern", ["a{" + "9" * 5000 + "}", "a{" + "9" * 20 + "}", "(" * 5000], ids=len)
def test_a_pattern_beyond_the_limits_of_regular_expressions_is_refused(pattern):
    with pytest.raises(InputError, match="is not a regular expression"):
        audit(TABLE, group="plan", group_pattern=pattern)
