"""The HTML report: one file that needs no network.

A back end describes its machine and some runs as a `Report`, which is plain data, and `html` makes
the page. docs/report.md has an example.
"""

from dfc.plugin.report.model import Bar, Part, Path, Place, Report, Row, Scene, Stay, Wait
from dfc.plugin.report.page import html

__all__ = ["Bar", "Part", "Path", "Place", "Report", "Row", "Scene", "Stay", "Wait", "html"]
