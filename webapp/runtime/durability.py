"""Whether ratings would survive a restart, in words for the Admin tab."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from ...annotation.copies.destinations import Folder
from ...annotation.copies.snapshots import Snapshots
from ...annotation.storage.schema import now
from ...annotation.storage.store import Store
from ...annotation.study.overview import count_saved
from .hosting import on_space


def durability(store: Store, snapshots: Snapshots | None) -> dict[str, Any] | None:
    """None where the database's own disk lasts. `safe` is False where something must be done."""
    if store.url or not (snapshots or on_space()):
        return None
    if not snapshots or _is_wiped_too(snapshots, store.home):
        cause = "it keeps no snapshots"
        if snapshots:
            cause = f"{snapshots.destination} is on that disk too"
        text = (
            f"A restart will lose every study and rating. This Space's disk is wiped when it "
            f"restarts or sleeps, and {cause}. Ratings at risk: {count_saved(store):,}. Export "
            "each study first, then set GRAFTLAB_SNAPSHOTS to a mounted bucket or a private "
            "dataset."
        )
        return {"safe": False, "text": text}
    since, every = snapshots.safe_until, f"{snapshots.minutes:g} min"
    at_risk = f"Ratings since {since:%d %b %H:%M} UTC, and in no snapshot yet: "
    at_risk += f"{count_saved(store, since):,}."
    late = now() - since > timedelta(minutes=2 * snapshots.minutes + 2)
    if snapshots.problem or late:
        cause = snapshots.problem or "The last attempt has not ended."
        return {"safe": False, "text": f"Snapshots are failing. {cause} {at_risk}"}
    text = (
        f"Snapshots go to {snapshots.destination} every {every} and at shutdown, so a crash "
        f"can lose up to {every} of work. {at_risk}"
    )
    if snapshots.unmerged:
        text += (
            f" Some ratings in {', '.join(snapshots.unmerged)} clash with this server's, and are "
            "not counted. To read them, restore that file into another home."
        )
    return {"safe": not snapshots.unmerged, "text": text}


def _is_wiped_too(snapshots: Snapshots, home: Path) -> bool:
    folder = snapshots.destination
    if not (on_space() and isinstance(folder, Folder) and folder.path.is_dir()):
        return False
    return folder.path.stat().st_dev in (home.stat().st_dev, Path("/").stat().st_dev)
