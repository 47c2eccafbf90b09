"""The commands as Python functions. Their arguments are the flags."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from trueup.arguments import as_options, as_text, as_texts, check_jobs
from trueup.crossfit.executor import Executor
from trueup.files import prepare_folder
from trueup.progress import Progress, silent
from trueup.report import Report
from trueup.results.options import AuditOptions
from trueup.workflows.audit import protocol

Names = str | Iterable[str]


def audit(
    table: object,
    target: str,
    *,
    positive: object = None,
    drop: Names = (),
    keep: Names = (),
    group: str | None = None,
    group_pattern: str | None = None,
    time: str | None = None,
    data_only: bool = False,
    predictions: str | None = None,
    model: Any = None,
    imbalance: Literal["none", "weights", "smote"] = "none",
    expect: Names | Mapping[str, str] = (),
    value: str | float | None = None,
    offer_cost: str | float | None = None,
    save_rate: float | None = None,
    capacity: float | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    query: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Report:
    """Check a table, give an honest score, and price acting on it.

    `table` is a path, a database URL, or a polars or pandas frame. `model` is a model's name, any scikit-learn
    estimator or pipeline, or a list of these; clones of an estimator are refitted on the table's own columns.
    `progress` is called with each stage's name and, where known, the work done and its total. The other
    arguments are the flags of `trueup audit`. Bad input raises InputError.
    """
    models = [] if model is None else list(model) if isinstance(model, list | tuple) else [model]
    if isinstance(expect, Mapping):
        expect = [f"{subject}={direction}" for subject, direction in expect.items()]
    options = as_options(
        AuditOptions,
        target=as_text(target),
        positive=as_text(positive),
        drop=as_texts(drop),
        keep=as_texts(keep),
        group=as_text(group),
        group_pattern=group_pattern,
        time=as_text(time),
        data_only=data_only,
        predictions=as_text(predictions),
        model=[name for each in models if isinstance(each, str) for name in each.split(",")],
        imbalance=imbalance,
        expect=as_texts(expect),
        value=as_text(value),
        offer_cost=as_text(offer_cost),
        save_rate=save_rate,
        capacity=capacity,
        sheet=sheet,
        separator=separator,
        header=header,
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
        query=query,
        seed=seed,
    )
    if out is not None:
        prepare_folder(Path(out))
    estimators = [each for each in models if not isinstance(each, str)]
    done = protocol.audit(table, options, Executor(check_jobs(jobs), progress), estimators)
    report = Report(done.report)
    if out is not None:
        report.save(out)
    return report


def study(
    table: object,
    target: str,
    *,
    positive: object = None,
    drop: Names = (),
    probe: str | None = None,
    expect: Names | Mapping[str, str] = (),
    parts: Names = (),
    seeds: int = 15,
    models: Names = (),
    pipelines: Names = (),
    samplers: Names = (),
    value: str | float | None = None,
    offer_cost: str | float | None = None,
    save_rate: float | None = None,
    capacity: float | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    query: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Report:
    """Run the published experiments on leakage, calibration and cost, on any table.

    Fits are kept in the folder `cache`, by default `cache` under `out`, and are not made twice. `table` and
    `progress` are as for `audit`, and the other arguments are the flags of `trueup study`.
    """
    from trueup.workflows.study.plan import StudyOptions
    from trueup.workflows.study.run import run_study

    if isinstance(expect, Mapping):
        expect = [f"{subject}={direction}" for subject, direction in expect.items()]
    options = as_options(
        StudyOptions,
        target=as_text(target),
        positive=as_text(positive),
        drop=as_texts(drop),
        probe=as_text(probe),
        expect=as_texts(expect),
        parts=as_texts(parts),
        seeds=seeds,
        models=as_texts(models),
        pipelines=as_texts(pipelines),
        samplers=as_texts(samplers),
        value=as_text(value),
        offer_cost=as_text(offer_cost),
        save_rate=save_rate,
        capacity=capacity,
        sheet=sheet,
        separator=separator,
        header=header,
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
        query=query,
        seed=seed,
    )
    if out is not None:
        prepare_folder(Path(out))
        cache = cache or Path(out) / "cache"
    with Executor(check_jobs(jobs), progress, scheduler, processes=True) as executor:
        report = Report(run_study(table, options, executor, Path(cache) if cache else None))
    if out is not None:
        report.save(out)
    return report
