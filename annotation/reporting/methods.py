"""A paragraph for a paper's methods section. Every statement is one of the study's own facts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

from ...engine.common.plurals import plural
from .. import votes
from ..agreement.headline import main_rows
from ..agreement.of_study import study_agreement
from ..formats import Format, Prose, format_sections, listed, number, to_json
from ..records import RatingRecord, StudyRecords
from ..rubric import CONFLICT_BETA, Criterion, Sheet
from ..study.loading import load_records
from .conclusion import measure_names, raters_text
from .report import build_report, rated_panels

_ALL = 1000  # names in a list


def study_methods(home: Path, name: str | None) -> str:
    return methods(load_records(home, name))


def methods(records: StudyRecords) -> str:
    panels = rated_panels(records)
    sentences = [*_material(records), _design(records)]
    if not panels:
        return " ".join([*sentences, "The study has no ratings that count."])
    by_raters: dict[str, list[RatingRecord]] = {}
    for rating in (rating for rating in records.ratings if not rating.rater.excluded):
        rater = rating.rater
        by_raters.setdefault(rater.label if rater.kind == "judge" else rater.kind, []).append(
            rating
        )
    sentences += _task(records)
    for ratings in by_raters.values():
        judged = ratings[0].rater.kind == "judge"
        sentences += _judge(records, ratings) if judged else _raters(records, ratings)
    sentences += [*_left_out(records), *_analysis(records), *_agreement(records)]
    return " ".join(sentences)


def render_methods(paragraph: str, format: Format = "table") -> str:
    if format == "json":
        return to_json({"methods": paragraph})
    return format_sections([Prose("", [paragraph])], format)


def _material(records: StudyRecords) -> Iterator[str]:
    levels = Counter({pair.item: pair.level for pair in records.pairs}.values())
    mix = listed([f"{levels[level]:,} {level}" for level in sorted(filter(None, levels))])
    mix += f", and {levels[None]:,} of no one level" if mix and levels[None] else ""
    systems = [
        f"{name} ({about})" if (about := records.descriptions.get(name)) else name
        for name in records.systems
    ]
    yield (
        f"We evaluated {plural(len(systems), 'system')}, {listed(systems, _ALL)}, on "
        f"{plural(levels.total(), 'item')}{f' ({mix})' * bool(mix)}."
    )
    if sampling := records.sampling:
        strata = f", stratified by {listed(sampling['by'])}" if sampling["by"] else ""
        yield f"Items were drawn at random from a set of {sampling['of']:,}{strata}."
    if added := [what for what in ("items", "systems") if f"added_{what}" in records.logged]:
        yield f"Some {listed(added)} were added after the study began, and before unblinding."
    if seeded := [f"{count} for {name}" for name, count in records.seeds.items() if count > 1]:
        yield f"Results are averaged over random seeds: {listed(seeded, _ALL)}."


def _design(records: StudyRecords) -> str:
    pairs = plural(len(records.pairs), "pair")
    return {
        "all-pairs": f"On each item, each system's output was paired with every other's ({pairs}).",
        "baseline": f"On each item, every other system's output was paired with that of the "
        f"baseline, {records.systems[0]} ({pairs}).",
        "sampled": f"For each item, a balanced random draw chose "
        f"{plural(records.pairs_per_item or 0, 'pair')} of outputs ({pairs} in all).",
        "single": f"Each of the {len(records.pairs):,} outputs was rated by itself.",
    }[records.design]


def _task(records: StudyRecords) -> Iterator[str]:
    """What was really answered, which for a judge may be less than the rubric asks."""
    ratings = [rating for rating in records.ratings if not rating.rater.excluded]

    def sheets(answered: Callable[[RatingRecord], object]) -> list[Sheet]:
        return list({id(r.pair.sheet): r.pair.sheet for r in ratings if answered(r)}.values())

    if scored := sheets(votes.scored_sides):
        named = f" ({records.rubric.name})" if records.rubric.name else ""
        yield f"Outputs were scored by a rubric{named} {_dimensions(scored, records)}."
    clashing = sheets(lambda rating: rating.conflict and rating.pair.sheet.adjusts)
    if adjusted := sorted({sheet.dimensions[sheet.adjusts] for sheet in clashing}):
        yield (
            f"Where a ConflictScore was given, it adjusted {listed(adjusted)}, with a weight of "
            f"{CONFLICT_BETA:g}."
        )
    if questions := [q for sheet in sheets(lambda r: any(r.answers)) for q in sheet.questions]:
        yield f"Yes/no questions covered {_names(questions)}."
    if aspects := [aspect for sheet in sheets(lambda r: r.aspects) for aspect in sheet.aspects]:
        yield f"Preferences were also recorded by aspect: {_names(aspects)}."


def _dimensions(sheets: list[Sheet], records: StudyRecords) -> str:
    if records.rubric.by_level:
        names = dict.fromkeys(name for sheet in sheets for name in sheet.dimensions.values())
        most = " or ".join(sorted({str(sheet.bounds("total")[1]) for sheet in sheets}))
        return f"for each level, on {listed(list(names), _ALL)}, for a total of up to {most} points"
    sheet = sheets[0]
    parts = ["{} ({} to {})".format(name, *sheet.bounds(k)) for k, name in sheet.dimensions.items()]
    return f"on {listed(parts, _ALL)}" + ", which sum to a total" * (len(parts) > 1)


def _names(criteria: Sequence[Criterion]) -> str:
    return listed(list(dict.fromkeys(f"“{criterion.name}”" for criterion in criteria)), _ALL)


def _raters(records: StudyRecords, ratings: list[RatingRecord]) -> Iterator[str]:
    unit = "output" if records.design == "single" else "pair"
    counts = Counter(rating.pair.id for rating in ratings).values()
    each = " to ".join(map(str, sorted({min(counts), max(counts)})))
    seconds = [rating.seconds for rating in ratings if rating.seconds > 0]
    timed = seconds and ratings[0].rater.kind == "person"
    pace = f", in a median of {plural(round(median(seconds)), 'second')} a rating" if timed else ""
    yield (
        f"We collected {plural(len(ratings), 'rating')} from {raters_text(ratings)}, {each} for "
        f"each of {plural(len(counts), unit)}{pace}."
    )
    sides = "" if unit == "output" else ", on sides chosen at random"
    blind = f"outputs were shown without their systems' names{sides}."
    # The study cannot know how another tool showed the outputs, or what choices it offered.
    if "imported_ratings" in records.logged:
        yield f"Ratings were imported from another tool; for any that graftlab collected, {blind}"
    else:
        yield blind.capitalize()
        if unit == "pair":
            yield "For each pair, the rater chose the better output, a tie, or that both were bad."
    met = max(Counter((rating.rater.id, rating.pair.item) for rating in ratings).values())
    times = {1: "once", 2: "twice"}.get(met, f"{met:,} times")
    yield f"No rater met an item more than {times}."


def _judge(records: StudyRecords, ratings: list[RatingRecord]) -> Iterator[str]:
    judge = ratings[0].rater
    runs = len({judged.run for judged in records.judgements if judged.rater == judge})
    how = "with one score from 1 to 10" if ratings[0].overall else "by the rubric"
    mean = f", and its {runs} runs were averaged" if runs > 1 else ""
    yield f"The judge model {judge.label} scored outputs one at a time {how}{mean}."


def _left_out(records: StudyRecords) -> Iterator[str]:
    exercises = [
        plural(count, noun) + (f" ({needed} had to be right)" if needed else "")
        for count, needed, noun in (
            (records.practice, records.practice_pass, "practice item"),
            (records.checks, records.check_pass, "attention check"),
        )
        if count
    ]
    if exercises:
        yield f"The study had {listed(exercises)}, left out of every result."
    excluded = [rater for rater in records.raters if rater.excluded]
    if screened := sum(bool(rater.screened_out) for rater in excluded):
        yield f"We screened out {plural(screened, 'rater')} who missed a pass mark."
    if by_hand := len(excluded) - screened:
        late = sum(rater.excluded_after_unblinding for rater in excluded)
        when = f"{late} of them after" if late else "before"
        yield f"We excluded {plural(by_hand, 'rater')} by our own decision, {when} unblinding."
    if late := sum(rater.included_after_unblinding for rater in records.raters):
        yield f"After unblinding, we restored {plural(late, 'rater')} whom we had excluded."
    if records.erased_raters:
        yield f"The data of {plural(records.erased_raters, 'rater')} was erased."
    if records.dropped_pairs:
        yield f"We dropped {plural(records.dropped_pairs, 'pair')} without rating them."
    if again := sum(bool(pair.extra_raters) for pair in records.pairs):
        unit = "output" if records.design == "single" else "pair"
        yield (
            f"We sent {plural(again, f'undecided {unit}')} to a further rater, whose rating counts "
            "in the results but not in the agreement."
        )
    if any(pair.sample != "random" for pair in records.pairs):
        yield "Some pairs were prioritised for rating, and are reported apart from a random sample."


def _analysis(records: StudyRecords) -> Iterator[str]:
    report = build_report(records)
    panel = report.panels[0]
    if panel.ranking and panel.ranked_by == "votes":
        yield "Systems were ranked by a Bradley–Terry model of the votes, a tie counting half."
    ratings = votes.compared(next(iter(rated_panels(records).values())))
    if dropped := sum(votes.vote(rating) is None for rating in ratings):
        yield (
            f"We left out {plural(dropped, 'vote')} where the rater's own totals favoured the "
            f"other output by {report.margin:g} points or more."
        )
    yield "The 95% intervals treat the items as the sample and the raters as fixed."
    if tests := sum(test.p is not None for test in panel.tests):
        holm = f", with Holm's correction for {tests:,} tests" if tests > 1 else ""
        yield (
            "Differences were tested at the 5% level by two-sided t-tests paired by item, made "
            f"conservative for skew and for small samples{holm}."
        )


def _agreement(records: StudyRecords) -> Iterator[str]:
    rows = [row for row in main_rows(study_agreement(records)) if row.alpha is not None]
    figures, names = [], measure_names(records)
    for row in rows:
        what = names.get(row.dimension, row.dimension)
        what = f"the choice between {listed(row.systems)}" if row.systems else what
        what = " ".join(filter(None, ["the" * (what == "total"), row.level, what]))
        figures.append(f"{number(row.alpha)} for {what}")
    if figures:
        yield f"Krippendorff's alpha among the {rows[0].panel} was {listed(figures, _ALL)}."
