"""Findings as one HTML file that loads nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from cascadegate.analysis.calibration import charts, tables
from cascadegate.analysis.calibration.findings import Findings
from cascadegate.analysis.wording import percent


def render(findings: Findings) -> str:
    loader = PackageLoader("cascadegate.analysis.calibration")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = percent
    return environment.get_template("page.html").render(findings=findings, charts=charts, tables=tables)
