"""The HTML report: one file that needs no network. docs/report.md has an example."""

from dfc.compiler.target.report.model import Bar, Part, Path, Place, Report, Row, Scene, Stay, Wait
from dfc.compiler.target.report.page import html

__all__ = ["Bar", "Part", "Path", "Place", "Report", "Row", "Scene", "Stay", "Wait", "html"]
