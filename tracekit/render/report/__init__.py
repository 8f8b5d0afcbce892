"""One HTML page that opens offline."""

from tracekit.render.report.page import report_html

__all__ = ["report_html"]
