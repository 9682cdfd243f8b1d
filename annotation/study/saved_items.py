"""Comparisons kept for a later study, which generates their outputs afresh."""

from sqlalchemy import delete, func
from sqlmodel import Session, col, select

from ...engine.canvas.items import Item
from ...engine.common.errors import InputError
from ..storage.schema import SavedItem
from ..storage.store import Store
from .answers import storable

MAX_SAVED, MAX_CHARACTERS = 10_000, 10_000_000


def save_item(store: Store, item: Item) -> None:
    """Saving the same prompt and canvas again changes nothing."""
    if storable(text := item.prompt + item.canvas) != text:
        raise InputError("The text holds a NUL or a broken character. Remove it.")
    with store.write() as session:
        same = (col(SavedItem.prompt) == item.prompt) & (col(SavedItem.canvas) == item.canvas)
        if session.exec(select(SavedItem.id).where(same | (col(SavedItem.key) == item.id))).first():
            return
        size = func.sum(func.length(SavedItem.prompt) + func.length(SavedItem.canvas))
        saved, characters = session.exec(select(func.count(), size)).one()
        if saved >= MAX_SAVED or (characters or 0) + len(text) > MAX_CHARACTERS:
            raise InputError("There is no room for more saved items. Remove some in the Admin tab.")
        extra = dict(item.extra)
        session.add(SavedItem(key=item.id, prompt=item.prompt, canvas=item.canvas, extra=extra))


def saved_items(session: Session) -> list[Item]:
    rows = session.exec(select(SavedItem).order_by(col(SavedItem.id)))
    return [Item(row.key, row.prompt, row.canvas, row.extra or {}) for row in rows]


def remove_saved_item(store: Store, key: str) -> None:
    with store.write() as session:
        session.execute(delete(SavedItem).where(col(SavedItem.key) == key))
