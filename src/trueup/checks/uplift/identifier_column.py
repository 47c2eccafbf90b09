"""The check `identifier-column`, in a campaign's table. It reads only `left_out`, which these facts have too."""

from trueup.checks.table import identifier_column

CHECK = identifier_column.CHECK
