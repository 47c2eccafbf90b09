"""The checks of `trueup trace`."""

from trueup.checks.trace import (
    duplicates_across_split,
    preprocess_before_split,
    resample_before_split,
    resampled_test,
    scored_on_train,
    select_before_split,
    self_scored,
    target_encode_before_split,
    tuned_on_test,
)

TRACE_CHECKS = (
    resample_before_split.CHECK,
    resampled_test.CHECK,
    select_before_split.CHECK,
    target_encode_before_split.CHECK,
    preprocess_before_split.CHECK,
    tuned_on_test.CHECK,
    scored_on_train.CHECK,
    self_scored.CHECK,
    duplicates_across_split.CHECK,
)
