from tests.trace.conftest import customers, run, thread_pools  # noqa: F401
