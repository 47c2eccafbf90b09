"""The tables of the parts that compare pipelines: leakage, mechanism and protocol."""

from collections.abc import Iterator, Sequence

from trueup.render.study.table import Column, Table, decimals, fine, points, score, share, whole
from trueup.results.study import METRICS, Leakage, Mechanism, Pooled, Protocol

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "f1": "F1",
    "recall": "Recall",
    "precision": "Precision",
    "roc_auc": "AUC",
    "average_precision": "Average precision",
    "brier": "Brier score",
}
EXPERIMENTS = {"scaler": "Scaler", "planted": "Post-outcome column", "noise": "Selection on noise"}
_MODEL, _PIPELINE = Column("model", "Model"), Column("pipeline", "Pipeline")
_SAMPLER, _FAILED = Column("sampler", "Sampler"), Column("failed", "Fails", whole)


def leakage_tables(part: Leakage) -> Iterator[Table]:
    scores = [Column(metric, METRIC_NAMES[metric], fine) for metric in METRICS]
    both = [each for each in part.pooled if each.imbalance == "both"]
    yield Table(
        "pooled",
        "Mean scores by pipeline",
        "Over models, seeds and both imbalance strategies, at a threshold of 0.5. Failed cells are in no mean.",
        [_PIPELINE, *scores, Column("cells", "Cells", whole), _FAILED],
        [(each.pipeline, *_metrics(each), each.cells, each.failed) for each in both],
    )
    yield Table(
        "contrast",
        "SMOTE against class weights",
        "Mean scores over models and seeds.",
        [_PIPELINE, Column("imbalance", "Strategy"), *scores, _FAILED],
        [
            (each.pipeline, each.imbalance, *_metrics(each), each.failed)
            for each in part.pooled
            if each not in both
        ],
    )
    yield Table(
        "changes",
        "Change from the clean pipeline",
        "In points, paired by model and seed.",
        [_PIPELINE, Column("imbalance", "Strategy"), *(Column(m, METRIC_NAMES[m], points) for m in METRICS)],
        [
            (each.pipeline, each.imbalance, *(each.change[metric] for metric in METRICS))
            for each in part.pooled
            if each.change["accuracy"] is not None
        ],
        detail=True,
    )
    yield _inflation(part)
    yield Table(
        "drop",
        "Dropping the probed column",
        "The change from the clean pipeline beside one cell's standard deviation over seeds, in points.",
        [
            Column("metric", "Metric"),
            Column("change", "Change", points),
            Column("seed_sd", "Seed spread", lambda sd: f"{100 * sd:.2f}"),
        ],
        [(METRIC_NAMES[each.metric], each.change, each.seed_sd) for each in part.drop],
        detail=True,
    )


def _metrics(pooled: Pooled) -> Sequence[float | None]:
    return [pooled.scores[metric] for metric in METRICS]


def _inflation(part: Leakage) -> Table:
    return Table(
        "inflation",
        "Inflation by classifier",
        "Leak minus clean, in points. The seeds that the leak wins and the one-sided Wilcoxon p are for F1 under "
        "SMOTE. Accuracy is over both strategies.",
        [
            _MODEL,
            Column("f1", "F1, SMOTE", points),
            Column("wins", "Wins", whole),
            Column("p", "p", lambda p: f"{p:.3g}"),
            Column("f1_with_weights", "F1, weights", points),
            Column("accuracy", "Accuracy", points),
            _FAILED,
        ],
        [
            (each.model, each.f1, each.higher, each.p, each.f1_with_weights, each.accuracy, each.failed)
            for each in part.inflation
        ],
    )


def mechanism_tables(part: Mechanism) -> Iterator[Table]:
    steps = {"reported": "Reported", "reweighted": "Reweighted", "real_rows": "Real rows", "clean": "Clean"}
    causes = {
        "base_rate": "Base rate",
        "synthetic_rows": "Synthetic test rows",
        "contamination": "Contamination",
    }
    yield Table(
        "steps",
        "F1 under SMOTE, from leaky to clean",
        "As reported; reweighted to the table's base rate; on the real test rows alone; and from the clean pipeline.",
        [_MODEL, *(Column(key, header, score) for key, header in steps.items())],
        [(each.model, *(getattr(each, key) for key in steps)) for each in part.decomposition],
    )
    yield Table(
        "causes",
        "The inflation by cause",
        "The three steps between those four figures, in points of F1.",
        [_MODEL, *(Column(key, header, points) for key, header in causes.items())],
        [(each.model, *(getattr(each, key) for key in causes)) for each in part.decomposition],
        detail=True,
    )
    rows = {
        "parent_in_test": "Parent in test",
        "synthetic_in_test": "Synthetic in test",
        "test_base_rate": "Test base rate",
        "removed": "Removed",
    }
    yield Table(
        "sampler_rows",
        "What a sampler before the split does to the rows",
        "Synthetic training rows with a real parent in the test set; test rows that are synthetic or copies; the "
        "test set's base rate; and real rows taken out of the table.",
        [_SAMPLER, *(Column(key, header, share) for key, header in rows.items())],
        [(each.sampler, *(getattr(each, key) for key in rows)) for each in part.rows],
        detail=True,
    )
    scores = {
        "leak_accuracy": "Leak acc",
        "clean_accuracy": "Clean acc",
        "leak_f1": "Leak F1",
        "clean_f1": "Clean F1",
    }
    yield Table(
        "samplers",
        "The same leak with each sampler",
        "Mean accuracy and F1 over seeds, with the sampler before the split and after it.",
        [_SAMPLER, _MODEL, *(Column(key, header, score) for key, header in scores.items()), _FAILED],
        [
            (each.sampler, each.model, *(getattr(each, key) for key in scores), each.failed)
            for each in part.samplers
        ],
        detail=True,
    )


def protocol_tables(part: Protocol) -> Iterator[Table]:
    rows = Column("rows", "Rows", whole)
    extremes = [Column("least", "Lowest", score), Column("most", "Highest", score)]
    yield Table(
        "splits",
        "The spread of single splits",
        "AUC of a logistic model on 75/25 splits of the same rows, one for each seed.",
        [rows, Column("roc_auc", "AUC", score), *extremes],
        [(each.rows, each.splits, each.splits.least, each.splits.most) for each in part.stability],
        detail=True,
    )
    yield Table(
        "folds",
        "The spread of each metric over five folds",
        "Average precision is to be read against the base rate, and accuracy against the commoner class's share.",
        [Column("metric", "Metric"), rows, Column("value", "Mean", score), *extremes],
        [
            (METRIC_NAMES[metric], each.rows, figure, figure.least, figure.most)
            for each in part.stability
            for metric, figure in each.folds.items()
        ],
        detail=True,
    )
    yield Table(
        "placements",
        "Steps outside and inside the folds",
        f"Cross-validated AUC on {part.sample:,} rows drawn by each seed. The planted column is the label, wrong in "
        "5% of rows. Selection keeps 20 of 3,000 columns of noise.",
        [
            Column("experiment", "Experiment"),
            Column("outside", "Outside", score),
            Column("inside", "Inside", score),
            Column("without", "Without it", score),
        ],
        [(EXPERIMENTS[each.experiment], each.outside, each.inside, each.without) for each in part.placements],
    )
    metrics = ("precision", "recall", "f1", "accuracy")
    yield Table(
        "thresholds",
        "Thresholds on out-of-fold predictions",
        "Each row is scored by a model that never saw it. Caught rows are flagged events.",
        [
            rows,
            Column("threshold", "Threshold", decimals(2)),
            Column("flagged", "Flagged", whole),
            Column("caught", "Caught", whole),
            *(Column(metric, METRIC_NAMES[metric], score) for metric in metrics),
        ],
        [
            (each.rows, row.threshold, row.flagged, row.caught, *(getattr(row, metric) for metric in metrics))
            for each in part.stability
            for row in each.thresholds
        ],
        detail=True,
    )
