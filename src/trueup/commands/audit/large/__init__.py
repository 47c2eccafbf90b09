"""Another source of rows for the audit's protocol: a table that does not fit in the budget of memory.

`opening` keeps the table on disk, and gives the protocol a weighted sample. `keys` reduces each row to a few numbers,
from which `counting` makes exact counts and `sampling` draws. `holdout` scores all the holdout's rows in batches, and
`reporting` puts the counts into the report and says what was sampled.
"""
