"""The Admin tab's calls for agreement and results. The report itself refuses a blind study."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from markdown_it import MarkdownIt
from starlette.responses import Response

from ...annotation.agreement.agreement_tables import agreement_sections, render_agreement, row_name
from ...annotation.agreement.headline import headline, main_rows
from ...annotation.agreement.of_study import study_agreement
from ...annotation.formats import Format, Section, tidy
from ...annotation.reporting.cases import render_cases, study_cases
from ...annotation.reporting.methods import study_methods
from ...annotation.reporting.report import study_report
from ...annotation.reporting.report_tables import render_report, report_sections
from ...annotation.storage.store import Store
from ...annotation.study.loading import load_records
from ..routing.api import Action

# Headings and tables only: no raw HTML, link or image can come through.
_MARKDOWN = MarkdownIt("zero").enable(["heading", "table", "escape"])


def _agreement_file(store: Store, name: str, format: Format) -> Response:
    return Response(render_agreement(study_agreement(load_records(store.home, name)), format))


def _agreement(store: Store, name: str) -> str:
    rows = study_agreement(load_records(store.home, name))
    return _MARKDOWN.render(render_agreement(rows, "markdown"))


def _agreement_summary(store: Store, name: str) -> dict[str, Any]:
    rows = study_agreement(load_records(store.home, name))
    points = [
        {"label": row_name(row), "alpha": row.alpha, "low": row.low, "high": row.high}
        for row in main_rows(rows)
        if row.alpha is not None
    ]
    return {
        "sentence": headline(rows),
        "points": points,
        "tables": _tables(agreement_sections(rows)),
    }


def _results(store: Store, name: str, by: str | None = None) -> dict[str, Any]:
    report = study_report(store.home, name, by=by)
    return {
        **asdict(report),
        "html": _MARKDOWN.render(render_report(report, "markdown")),
        "tables": _tables(report_sections(report)),
    }


def _report(store: Store, name: str, format: Format, by: str | None = None) -> Response:
    return Response(render_report(study_report(store.home, name, by=by), format))


def _case_list(store: Store, name: str, system: str | None = None) -> dict[str, Any]:
    return asdict(study_cases(store.home, name, system))


def _cases(store: Store, name: str, format: Format, system: str | None = None) -> Response:
    return Response(render_cases(study_cases(store.home, name, system), format))


def _methods(store: Store, name: str) -> str:
    return study_methods(store.home, name)


def _tables(sections: Iterable[object]) -> list[dict[str, Any]]:
    return [asdict(tidy(one)) for one in sections if isinstance(one, Section) and one.rows]


RESULT_ACTIONS: dict[str, Action] = {
    "agreement": _agreement,
    "agreement-summary": _agreement_summary,
    "agreement-file": _agreement_file,
    "results": _results,
    "report": _report,
    "case-list": _case_list,
    "cases": _cases,
    "methods": _methods,
}
