"""Tests of the adapters against the real libraries, which the extra `test-deep` installs.

They run only when this folder is named: `pytest tests/deep`. A missing library is a failure.
"""

import os

from tests.trace.conftest import customers, run, thread_pools

__all__ = ["customers", "run", "thread_pools"]

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="")
