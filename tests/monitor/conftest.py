import polars as pl
import pytest

from tests.monitor.business import PRICES, month
from tests.tables import audit


@pytest.fixture(scope="package")
def audited():
    """The audit of the months 0 to 3, split by time."""
    return audit(pl.concat(month(number, 1500) for number in range(4)), time="month", **PRICES)


@pytest.fixture(scope="package")
def policy(audited, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    audited.save(folder)
    return folder
