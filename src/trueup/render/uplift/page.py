"""The report of `uplift` as a page."""

from trueup.render.page import command_line, render_page
from trueup.render.uplift import tables
from trueup.render.uplift.charts import effect_charts, gain_chart
from trueup.results import uplift_phrases as phrases
from trueup.results.uplift import UpliftReport
from trueup.text import first_sentence


def page(report: UpliftReport) -> str:
    opening = first_sentence(report.verdict)
    headline, _, reason = opening.removesuffix(".").partition(": ")
    return render_page(
        "uplift.html",
        report,
        found=report.uplift,
        headline=headline,
        standfirst=report.verdict if reason else report.verdict.removeprefix(opening).strip(),
        phrases=phrases,
        tables=tables,
        gain_chart=gain_chart(report),
        effect_charts=effect_charts(report),
        command=command_line("uplift", report.run.input, report.run.options),
    )
