"""The views of an audit's report."""

from trueup.render.audit.charts import audit_figures
from trueup.render.audit.page import audit_page
from trueup.render.audit.tables import audit_tables
from trueup.render.audit.terminal import summary
from trueup.render.views import Views
from trueup.results.audit import AuditReport

AUDIT_VIEWS: Views[AuditReport] = Views(
    terminal=summary, page=audit_page, tables=audit_tables, figures=audit_figures
)
