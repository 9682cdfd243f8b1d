"""How each round trained, and how it has fared in blind studies against its parent."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from ..report_data import ALL_LEVELS
from ..reporting.report import build_report
from ..rounds import Round, list_rounds
from ..storage.schema import Study, System
from ..study.loading import study_records
from ..study.overview import state_of
from .verdict import round_verdict


def rounds_overview(session: Session, home: Path) -> list[dict[str, Any]]:
    """Each round's training figures, and its blind studies against its parent."""
    systems = session.exec(select(System).order_by(col(System.position))).all()
    overview = []
    for round_ in list_rounds(home):
        record, result = round_.record, round_.record["result"]
        overview.append(
            {
                "number": round_.number,
                "name": round_.name,
                "parent": round_.parent["name"],
                "base_model": result["base_model"],
                "pairs": len(record.get("pair_ids", ())),
                "labels": sorted(
                    {s["labelled_by"] or "not stated" for s in record.get("sources", ())}
                ),
                "study": round_.study,
                "held_out": result.get("held_out"),
                "verdict": round_verdict(result),
                "samples": result.get("check", {}).get("samples", []),
                **{key: result.get(key, []) for key in ("logged_steps", "losses", "margins")},
                "studies": [
                    _against_parent(session, own, parent)
                    for own, parent in _matchups(round_, systems)
                    if session.get_one(Study, own.study_id).purpose == "evaluate"
                ],
            }
        )
    return overview


def _matchups(round_: Round, systems: Any) -> list[tuple[System, System]]:
    """The pairs of systems in one study that differ in nothing but the round and its parent."""

    def with_adapter(hash_: str | None) -> list[System]:
        return [s for s in systems if (s.provenance or {}).get("adapter_hash", "") == hash_]

    def rest(system: System) -> dict[str, Any]:
        return {k: v for k, v in (system.provenance or {}).items() if not k.startswith("adapter")}

    return [
        (own, parent)
        for own in with_adapter(round_.adapter.hash)
        for parent in with_adapter(round_.parent["hash"])
        if own is not parent and own.study_id == parent.study_id and rest(own) == rest(parent)
    ]


def _against_parent(session: Session, own: System, parent: System) -> dict[str, Any]:
    """The round's win rate for each panel of raters, as the report gives it: once unblinded."""
    study = session.get_one(Study, own.study_id)
    panels = build_report(study_records(session, study)).panels if study.unblinded_at else []
    rates = []
    for panel in panels:
        for rate in panel.win_rates:
            if rate.level == ALL_LEVELS and {rate.first, rate.second} == {own.name, parent.name}:
                figures = [asdict(rate)[key] for key in ("value", "low", "high")]
                if rate.first != own.name:
                    figures = [None if figures[i] is None else 1 - figures[i] for i in (0, 2, 1)]
                shown = dict(zip(("value", "low", "high"), figures, strict=True))
                rates.append({"panel": panel.name, "items": rate.items, **shown})
    return {"name": study.name, "state": state_of(study), "win_rates": rates}
