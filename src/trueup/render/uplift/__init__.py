"""The report of `uplift` in the terminal, as a page, and as tables and figures."""

from trueup.render.uplift.charts import charts
from trueup.render.uplift.page import page
from trueup.render.uplift.tables import frames
from trueup.render.uplift.terminal import summary
from trueup.render.views import Views
from trueup.results.uplift import UpliftReport

UPLIFT_VIEWS: Views[UpliftReport] = Views(
    terminal=summary,
    page=page,
    tables=frames,
    figures=lambda report: {each.name: each.figure() for each in charts(report)},
)
