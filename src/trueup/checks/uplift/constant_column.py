"""The check `constant-column`, in a campaign's table. It reads only `left_out` and `features`, as these facts have."""

from trueup.checks.table import constant_column

CHECK = constant_column.CHECK
