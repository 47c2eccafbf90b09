"""Writing the table, and the config file that hands it over to `audit`."""

import glob
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl
import tomlkit

from trueup.data.writing import guarded, guarded_columns
from trueup.errors import InputError
from trueup.files import prepare_folder
from trueup.warehouse.engine import Engine, literal
from trueup.warehouse.spec import LABEL, SNAPSHOT
from trueup.warehouse.tables import Warehouse

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def config_path(table: Path) -> Path:
    return table.with_name(f"{table.stem}.audit.toml")


def check_destinations(paths: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Raise InputError if a table could not be written to each path, or would replace one of the `inputs`."""
    taken = {each.resolve() for each in inputs}
    for path in paths:
        if path.suffix.lower() not in (".parquet", *_SEPARATORS):
            raise InputError(f"{path} must end in .parquet, .csv or .tsv, to say which format to write.")
        if path.is_dir():
            raise InputError(f"{path} is a folder, and a file is needed.")
        if not taken.isdisjoint({path.resolve(), config_path(path).resolve(), *path.resolve().parents}):
            raise InputError(
                f"{path} would replace an input or another output, or become part of one. Choose another name."
            )
        taken.add(path.resolve())
        prepare_folder(path.parent)


def write_table(database: Engine, parts: Sequence[Path], labelled: bool, path: Path) -> Path:
    """Join Parquet files in order, in the format that `path` names. Returns the new file in the private folder."""
    joined = database.folder / f"result-{int(labelled)}{path.suffix.lower()}"
    if separator := _SEPARATORS.get(joined.suffix):
        table = pl.scan_parquet(list(parts), glob=False, hive_partitioning=False).drop(
            [] if labelled else [LABEL]
        )
        key = pl.first().cast(pl.String)
        # A guarded key would reach the contact list with its apostrophe, and match no customer.
        if table.select((guarded(key) != key).any()).collect().item():
            raise InputError(
                f"Some keys start with =, +, - or @, which a spreadsheet would run as a formula in {path}. "
                "Write .parquet."
            )
        table.select(guarded_columns(table.collect_schema())).sink_csv(joined, separator=separator)
        return joined
    columns = "*" if labelled else f"* EXCLUDE ({LABEL})"
    files = literal([glob.escape(str(each)) for each in parts])
    rows = f"SELECT {columns} FROM read_parquet({files}, hive_partitioning = false)"
    database.run(f"COPY ({rows}) TO {literal(joined)} (FORMAT parquet)")
    return joined


def audit_config(warehouse: Warehouse, confirmed: Sequence[str], path: Path) -> str:
    """The config file's text. Keys that the user has added to an earlier one at `path` stay.

    A column that those keys take out of the model is left out of `keep`, because `audit` refuses it in both.
    """
    document = tomlkit.document()
    document.add(
        tomlkit.comment(
            "`trueup snapshots` rewrites these keys. `keep` lists the columns that it has confirmed."
        )
    )
    with suppress(OSError, ValueError):
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    spec = warehouse.spec
    keys = {"target": LABEL, "positive": "1", "group": spec.key, "time": SNAPSHOT, "horizon": spec.window}
    document.update({**keys, "as-of": warehouse.as_of.isoformat(), "returning": True})
    unused = _unused_columns(document.unwrap())
    kept = [each for each in confirmed if each.casefold() not in unused]
    document["keep"] = tomlkit.item(kept).multiline(True)
    return tomlkit.dumps(document)


def _unused_columns(config: dict[str, object]) -> set[str]:
    """The names, in lower case, that a config file gives to `audit` as `drop` or `protected`."""
    own = config.get("audit")
    keys = config | own if isinstance(own, dict) else config
    values = [keys.get(key, []) for key in ("drop", "protected")]
    return {
        str(each).casefold() for value in values for each in (value if isinstance(value, list) else [value])
    }
