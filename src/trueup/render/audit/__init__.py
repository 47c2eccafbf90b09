"""The views of an audit's report."""

from trueup.render.audit.terminal import summary
from trueup.render.views import Views
from trueup.results.audit import AuditReport

AUDIT_VIEWS: Views[AuditReport] = Views(terminal=summary)
