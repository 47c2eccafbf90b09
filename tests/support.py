"""What tests of different parts share."""

import os

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals, pipes or permissions")
FULL_RUN = os.environ.get("TRUEUP_FULL_TESTS") == "1"
full_run_only = pytest.mark.skipif(
    not FULL_RUN, reason="it is slow, and runs with TRUEUP_FULL_TESTS=1, as in CI"
)


def unavailable(reason):
    """Skip a test whose browser or server is absent, except in the full run, where that is a failure."""
    if FULL_RUN:
        pytest.fail(reason)
    pytest.skip(reason)


def local_cluster(distributed, workers, processes):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=50,
    )
