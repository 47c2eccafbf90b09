"""The views of a study."""

from typing import TYPE_CHECKING

from msgspec.structs import asdict

from trueup.render.page import render_page
from trueup.render.study.charts import charts
from trueup.render.study.files import study_files
from trueup.render.study.sections import scope, sections
from trueup.render.study.terminal import summary
from trueup.render.views import TableRows, Views
from trueup.results.study import StudyReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _page(report: StudyReport) -> str:
    return render_page(
        "study.html", report, scope=scope(report), sections=sections(report), charts=charts(report)
    )


def _tables(report: StudyReport) -> dict[str, TableRows]:
    tables = {table.name: table.records() for section in sections(report) for table in section.tables}
    return {"cells": [asdict(cell) for cell in report.cells], **tables}


def _figures(report: StudyReport) -> dict[str, "Figure"]:
    return {chart.name: chart.figure() for part in charts(report).values() for chart in part}


STUDY_VIEWS = Views(terminal=summary, page=_page, tables=_tables, figures=_figures, files=study_files)
