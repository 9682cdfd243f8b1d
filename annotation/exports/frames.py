"""Studies and agreement from Python: `graftlab.load_study` and `graftlab.agreement`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from .. import votes
from ..agreement.alpha import Metric
from ..agreement.figures import Agreement, measure
from ..agreement.headline import headline
from ..agreement.of_study import study_agreement
from ..formats import Format, Prose, listed, to_html
from ..records import RatingRecord, StudyRecords
from ..report_data import Report
from ..reporting.methods import study_methods
from ..reporting.report import study_report
from ..reporting.report_tables import render_report, report_sections
from ..reporting.texts import Texts, load_with_texts
from ..storage.homes import default_home
from ..study.design.giveaways import why_codes_tell
from ..tables.scores import frame_scores

_AGREEMENT = ["level", "dimension", "metric", "alpha", "low", "high", "items", "raters", "reason"]
_RATINGS = ["item", "level", "move", "system", "rater", "rater_kind", "pair", "output"]
_TELLING = ["system", "opponent", "draw", "output"]

log = logging.getLogger(__name__)


def load_study(name: str | None = None, home: str | Path | None = None) -> "LoadedStudy":
    """`name` may be left out in a home with one study. `home` defaults as `--home` does."""
    return LoadedStudy(Path(home or default_home()), name)


def agreement(frame: pd.DataFrame, metric: Metric = "interval") -> pd.DataFrame:
    """Krippendorff's alpha for each level and dimension of a table of scores.

    The table is laid out as a file for `graftlab agreement` is: for instance with the columns
    item, annotator, dimension and score.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"agreement needs a pandas DataFrame, not a {type(frame).__name__}.")
    rows = [measure(scores) for scores in frame_scores(frame, _checked(metric))]
    return _agreement_frame(rows, _AGREEMENT)


class LoadedStudy:
    """A study as it stood when it was loaded. Its systems are codes until it is unblinded."""

    def __init__(self, home: Path, name: str | None) -> None:
        self._home = home.expanduser().absolute()
        self._records, self._texts = load_with_texts(self._home, name)
        self.name, self.systems = self._records.name, list(self._records.systems)

    @cached_property
    def ratings(self) -> pd.DataFrame:
        """A row for each output in each rating that counts. A judge has one for each output."""
        records = self._records
        rows = list(_rating_rows(records, self._texts))
        frame = pd.DataFrame(rows, columns=None if rows else _RATINGS)
        why = why_codes_tell(records.design, records.seeds.values(), records.logged)
        if records.unblinded or not why:
            return frame
        log.warning("%s", why)
        hidden = frame.assign(**{column: None for column in _TELLING if column in frame})
        return hidden.sort_values(["item", "rater", "text"], ignore_index=True) if rows else hidden

    def agreement(self, metric: Metric = "interval") -> pd.DataFrame:
        rows = study_agreement(self._records, _checked(metric))
        return _agreement_frame(rows, ["panel", *_AGREEMENT[:2], "systems", *_AGREEMENT[2:]])

    def report(self, by: str | None = None) -> "ShownReport":
        """Of the study as it is now. It runs no model: checks that need one appear if stored."""
        return ShownReport(**vars(study_report(self._home, self.name, by=by)))

    def methods(self) -> str:
        return study_methods(self._home, self.name)

    def __repr__(self) -> str:
        records = self._records
        counted = [rating for rating in records.ratings if not rating.rater.excluded]
        return (
            f"Study {self.name} ({'unblinded' if records.unblinded else 'blind'}, "
            f"{records.design} design): {listed(self.systems)} on "
            f"{plural(len({pair.item for pair in records.pairs}), 'item')}, with "
            f"{plural(len(counted), 'rating')} by "
            f"{plural(len({rating.rater.id for rating in counted}), 'rater')}."
        )

    def _repr_html_(self) -> str:
        return _for_notebook(to_html([Prose("", [repr(self)])]))


@dataclass(frozen=True, repr=False)
class ShownReport(Report):
    """It has the fields of the report's JSON, and prints as its tables."""

    @property
    def ranking(self) -> pd.DataFrame:
        return self._frame("ranking", ["system", "value", "low", "high", "items", "strength"])

    @property
    def tests(self) -> pd.DataFrame:
        figures = ["value", "low", "high", "items", "p", "p_holm", "differs", "better"]
        return self._frame("tests", ["first", "second", "measure", *figures])

    def render(self, format: Format = "table") -> str:
        """As `--format` does: table, json, markdown or latex."""
        if format not in get_args(Format):
            raise InputError(f"{format!r} is not a format. Use {', '.join(get_args(Format))}.")
        return render_report(self, format)

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return _for_notebook(to_html(report_sections(self)))

    def _frame(self, part: str, columns: list[str]) -> pd.DataFrame:
        rows = [{"panel": p.name, **asdict(row)} for p in self.panels for row in getattr(p, part)]
        return pd.DataFrame(rows, columns=["panel", *columns])


def _checked(metric: Metric) -> Metric:
    if metric not in get_args(Metric):
        raise InputError(f"{metric!r} is not a metric. Use {', '.join(get_args(Metric))}.")
    return metric


def _agreement_frame(rows: Sequence[Agreement], columns: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(map(vars, rows), columns=[*columns, "reading"])
    frame = frame.astype(dict.fromkeys(["alpha", "low", "high"], float))
    frame.attrs["headline"] = headline(rows)
    return frame


def _rating_rows(records: StudyRecords, texts: Texts) -> Iterator[dict[str, Any]]:
    judged = set()
    rows: list[tuple[dict[str, Any], ...]] = []
    for rating in (rating for rating in records.ratings if not rating.rater.excluded):
        pair, rater = rating.pair, rating.rater
        for place, output in enumerate(pair.outputs):
            by_judge = rater.kind == "judge"
            if by_judge and (rater.id, output.id) in judged:
                continue
            judged.add((rater.id, output.id))
            who = pair.item, pair.level, pair.move, output.system, rater.label, rater.kind
            ids = None if by_judge else pair.id, output.id
            row: dict[str, Any] = dict(zip(_RATINGS, (*who, *ids), strict=True))
            rest = {} if by_judge or pair.single else _outcomes(rating, place)
            rest |= {"draw": output.draw, "flagged": rating.flagged, "seconds": rating.seconds}
            rest |= {"adjudicates": rating.adjudicates, "sample": pair.sample}
            rest |= {"prompt": texts.prompts[pair.item], "text": texts.outputs[output.id]}
            rows.append((row, _scores(rating, place), rest, records.item_fields.get(pair.item, {})))
    # A name that is taken gets a prefix, so that none of a user's columns is lost or replaces ours.
    ours = {name for row, _, rest, _ in rows for name in (*row, *rest)}
    scores = {name: f"score_{name}" if name in ours else name for _, s, *_ in rows for name in s}
    taken = ours | set(scores.values())
    for row, scored, rest, fields in rows:
        row |= {column: scored.get(name) for name, column in scores.items()} | rest
        yield row | {f"item_{name}" if name in taken else name: v for name, v in fields.items()}


def _scores(rating: RatingRecord, place: int) -> dict[str, float]:
    """Dimensions are raw. The total is the report's, with any adjustment."""
    sheet = rating.pair.sheet
    scores: dict[str, float] = {}
    if sides := votes.scored_sides(rating):
        adjusted = votes.adjusted_scores(rating)[place]
        scores |= sheet.dimension_scores(sides[place])
        raised = dict.fromkeys(s.adjusts for s in rating.pair.rubric.sheets if s.adjusts in scores)
        scores |= {f"{key}_adjusted": adjusted[key] for key in raised}
        scores["total"] = adjusted["total"]
        scores |= {c.key: score for c, score in zip(sheet.criteria, sides[place], strict=True)}
    if rating.conflict:
        scores["conflict"] = sum(rating.conflict)
    if rating.overall:
        scores["plain_score"] = rating.overall[place]
    return scores | (rating.answers[place] if rating.answers else {})


def _outcomes(rating: RatingRecord, place: int) -> dict[str, Any]:
    """From this output's side. `outcome` is "dropped" where the rater's totals overrule it."""
    words = {votes.SIDES[place]: "won", votes.SIDES[1 - place]: "lost"}
    choices = {"outcome": votes.vote(rating) or "dropped"}
    choices |= {f"outcome_{aspect}": choice for aspect, choice in rating.aspects.items()}
    opponent = rating.pair.outputs[1 - place].system
    return {"opponent": opponent} | {key: words.get(c, c) for key, c in choices.items()}


def _for_notebook(html: str) -> str:
    """MathJax would read the text between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
