"""The views of a study."""

from trueup.render.study.files import study_files
from trueup.render.study.sections import sections
from trueup.render.study.terminal import summary
from trueup.render.views import TableRows, Views
from trueup.results.study import StudyReport


def _tables(report: StudyReport) -> dict[str, TableRows]:
    from msgspec.structs import asdict

    tables = {table.name: table.records() for section in sections(report) for table in section.tables}
    return {"cells": [asdict(cell) for cell in report.cells], **tables}


STUDY_VIEWS = Views(terminal=summary, tables=_tables, files=study_files)
