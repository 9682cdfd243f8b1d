"""A study's records together with the words that they leave out: prompts, canvases and outputs."""

from dataclasses import dataclass
from pathlib import Path

from sqlmodel import select

from ..records import StudyRecords
from ..storage.schema import Output, StudyItem
from ..storage.store import Store
from ..study.lifecycle import find_study
from ..study.loading import study_records


@dataclass(frozen=True)
class Texts:
    """By the item's id, or the output's."""

    prompts: dict[str, str]
    canvases: dict[str, str]
    outputs: dict[int, str]


def load_with_texts(home: Path, name: str | None) -> tuple[StudyRecords, Texts]:
    with Store(home) as store, store.read() as session:
        study = find_study(session, name)
        rated = StudyItem.study_id == study.id, StudyItem.role == "study"
        items = session.exec(select(StudyItem).where(*rated)).all()
        outputs = session.exec(select(Output.id, Output.text).join(StudyItem).where(*rated)).all()
        texts = Texts(
            {item.key: item.prompt for item in items},
            {item.key: item.canvas for item in items},
            dict(outputs),
        )
        return study_records(session, study), texts
