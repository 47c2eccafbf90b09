"""The public function `snapshots`. Its keyword arguments are the command's flags."""

from datetime import date
from os import PathLike
from pathlib import Path

from trueup.api.report import Report
from trueup.arguments import as_options, command_function
from trueup.commands.snapshots import protocol
from trueup.errors import InputError
from trueup.files import prepare_folder
from trueup.options.snapshots import SnapshotsOptions
from trueup.progress import Progress, silent

File = str | PathLike[str]


@command_function
def snapshots(
    spec: File | None = None,
    *,
    out: File | None = None,
    at: str | date | None = None,
    today: File | None = None,
    features: File | None = None,
    init: File | None = None,
    report: File | None = None,
    seed: int = 0,
    jobs: int | None = None,
    config: File | None = None,
    progress: Progress = silent,
) -> Report:
    """Build a labelled training table from raw tables, with features that use only what was known at each date.

    Args:
        spec: The path of a TOML file that names the tables, the meaning of churn and the dates.
        out: The table to write, ending in .parquet, .csv or .tsv. A config file for `audit` goes beside it. With
            `init`, it is the spec to write.
        at: A date. `out` then gets that day's customers, without labels.
        today: A further file for the customers of the as-of date, without labels.
        features: Your own features in place of the built-in ones, as `"FILE.sql"` or `"FILE.py:FUNCTION"`. They are
            checked for leaks, and the table gets their corrected values.
        init: A folder of tables from which to draft a spec, in place of `spec`. The report's `draft` has its text.
        report: A folder in which to save the report's files.
        seed: The random seed of the model that measures a leak, from 0 to 2**31 - 1.
        jobs: The number of cores to use. None or -1 means all.
        config: The path of a config file, as for `--config`. An argument that you give wins over the file.
        progress: A function that is called with each stage's name and, where they are known, the work done and its
            total.

    Returns:
        The Report, with the rows and the churn of each date in `snapshots`.

    Raises:
        InputError: The spec, a table or the features cannot be read, no window has closed, or a file cannot be written.

    Example:
        >>> import pathlib, trueup
        >>> orders = "customer,day\\nA,2025-01-10\\nB,2025-01-20\\nA,2025-02-15\\nA,2025-03-05\\n"
        >>> _ = pathlib.Path("orders.csv").write_text(orders)
        >>> spec = [
        ...     'key = "customer"',
        ...     "from = 2025-02-01",
        ...     'churn = {table = "orders", inactive = "30d"}',
        ...     'tables.orders = {path = "orders.csv", time = "day"}',
        ... ]
        >>> _ = pathlib.Path("spec.toml").write_text("\\n".join(spec))
        >>> trueup.snapshots("spec.toml", out="training.csv").snapshots
        (Snapshot(date='2025-02-01', rows=2, churned=1),)
    """
    options = as_options(SnapshotsOptions, locals(), besides=("spec", "progress"))
    if options.report is not None:
        prepare_folder(options.report, create=False)
    if options.init is not None and spec is None:
        result = Report(protocol.draft(options.init, options))
    elif options.init is None and spec is not None:
        result = Report(protocol.build(Path(spec), options, progress))
    else:
        raise InputError("Name either a spec, or a folder of tables with `--init` to draft one.")
    if options.report is not None:
        result.save(options.report)
    return result
