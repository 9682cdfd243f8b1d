"""The line for the model: bounded, and fair between visitors."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...engine.common.errors import InputError

# In all, and for one visitor. Each place holds one of Gradio's 40 threads.
RUNNING, RUNNING_EACH = 4, 2
PLACES, PLACES_EACH = 28, 10


@dataclass(eq=False)
class Place:
    visitor: str
    turn: threading.Event = field(default_factory=threading.Event)


class ModelQueue:
    """Visitors take turns, however many places each holds."""

    def __init__(self) -> None:
        self._places: list[Place] = []
        self._turns: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def place_for(self, visitor: str) -> Iterator[Place]:
        place = Place(visitor)
        with self._lock:
            if sum(other.visitor == visitor for other in self._places) >= PLACES_EACH:
                raise InputError(
                    f"Your address has {PLACES_EACH} runs in line. Wait for one to end."
                )
            if len(self._places) >= PLACES:
                raise InputError("The line for the model is full. Try again in a minute.")
            # A newcomer starts level with the least served, so that neither starves the other.
            self._turns.setdefault(visitor, min(self._turns.values(), default=0))
            self._places.append(place)
            self._give_turns()
        try:
            yield place
        finally:
            with self._lock:
                self._places.remove(place)
                if all(other.visitor != visitor for other in self._places):
                    del self._turns[visitor]
                self._give_turns()

    def __len__(self) -> int:
        return len(self._places)

    def _give_turns(self) -> None:
        running = Counter(place.visitor for place in self._places if place.turn.is_set())
        while running.total() < RUNNING:
            waiting = (place for place in self._places if not place.turn.is_set())
            able = [place for place in waiting if running[place.visitor] < RUNNING_EACH]
            if not able:
                return
            chosen = min(able, key=lambda place: self._turns[place.visitor])
            running[chosen.visitor] += 1
            self._turns[chosen.visitor] += 1
            chosen.turn.set()
