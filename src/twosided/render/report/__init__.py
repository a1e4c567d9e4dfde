"""The report for a safety review, as one self-contained HTML file."""

from twosided.render.report.content import Failure, Report, Revealed
from twosided.render.report.page import report_html

__all__ = ["Failure", "Report", "Revealed", "report_html"]
