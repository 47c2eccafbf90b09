from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of public benchmark tables, which is not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public benchmark tables are not in ../shared/data")
    return SHARED_DATA
