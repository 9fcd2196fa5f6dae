"""Results as a self-contained page, as Altair charts, and in a notebook."""

from aidrx.report.outputs import charts, notebook_html, write_report
from aidrx.report.style import save_chart

__all__ = ["charts", "notebook_html", "save_chart", "write_report"]
