"""Another source of rows for the audit's protocol: a table that does not fit in the budget of memory.

`opening` keeps the table on disk, and gives the protocol a weighted sample. `keys` reduces each row of the
`selection` to a few numbers, from which `counting` makes exact counts and `sampling` draws. `customers`, `dominant`,
`extremes`, `near_copies` and `after_churn` find what a random sample would miss. `splitting` chooses the holdout,
`holdout` scores all its rows, and `reporting` puts the counts into the report and says what was sampled.
`recognition` does the like for the policy.

Every pass over the table is a function of one batch, which the executor runs in threads or on a cluster. Results are
combined in the order of the batches, so the report does not depend on where they ran.
"""
