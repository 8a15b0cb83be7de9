"""Printing what `evaluate` and `outcomes` find."""

import sys
from typing import TYPE_CHECKING

from fitserve.commands import print_json, print_table, say
from fitserve_core.evaluation.figures import Comparison, Evaluation, VersionFigures
from fitserve_core.model.score import METRIC_NAMES, figure
from fitserve_core.tables.reading.cells import plural, quote
from fitserve_core.terminal import printable

if TYPE_CHECKING:
    from rich.table import Table

_MOST_CLASSES = 5


def note(text: str, as_json: bool) -> None:
    """Print a remark, on standard error if standard output is kept for JSON."""
    print(printable(text), file=sys.stderr if as_json else sys.stdout, flush=True)


def print_evaluation(found: Evaluation, released: int | None, as_json: bool) -> None:
    """Print the figures as JSON, or as tables in which the `released` version is marked."""
    if as_json:
        print_json(found)
    for each in (found, *found.other_targets):
        if each.versions and not as_json:
            if found.other_targets:
                say(f"\nTarget {quote(each.target)}")
            _print_figures(each, released)
        about = f"for {quote(each.target)}: " if found.other_targets else ""
        for warning in each.warnings:
            note(f"warning: {about}{warning}", as_json)


def _print_figures(found: Evaluation, released: int | None) -> None:
    print_table(_versions(found, released))
    if found.weight:
        say(f"Errors, shares and the counts of classes are weighted by {quote(found.weight)}.")
    for comparison in found.comparisons:
        say(_comparison(comparison))
    if any(len(each.periods) > 1 for each in found.versions):
        say(f"\nBy {found.period} of {quote(found.period_column) if found.period_column else 'the request'}:")
        print_table(_periods(found))
    if any(each.steps for each in found.versions):
        say("\nBy how many steps ahead the forecast was made:")
        print_table(_steps(found))
    for at, breakdown in enumerate(found.versions[0].by):
        say(f"\nBy {quote(breakdown.column)}:")
        print_table(_segments(found, at))
    for each in found.versions:
        _print_weak_spots(each)


def _table(first: str, *others: str) -> "Table":
    from rich.table import Column, Table

    return Table(first, *(Column(name, justify="right") for name in others), box=None, header_style="dim")


def _versions(found: Evaluation, released: int | None) -> "Table":
    has_classes = found.versions[0].accuracy is not None
    shares = ("Accuracy", "Commonest label") if has_classes else ("In interval", "Stated")
    table = _table("Version", "Rows", "Error", "±", "Stated", *shares)
    for each in found.versions:
        beside = (each.accuracy, each.constant_accuracy) if has_classes else (each.coverage, each.stated.coverage)
        table.add_row(
            f"{each.version}{' (released)' * (each.version == released)}",
            f"{each.rows:,}",
            f"{METRIC_NAMES[each.metric]} {figure(each.error)}",
            _standard_error(each.standard_error),
            _error(each.stated.error),
            *map(_share, beside),
        )
        for name in each.baselines | each.stated.baselines:
            here, stated = (_error(errors.get(name)) for errors in (each.baselines, each.stated.baselines))
            table.add_row(f"  {name}", "", here, "", stated, style="dim")
    return table


def _comparison(each: Comparison) -> str:
    verdict = {"better": "is better than", "worse": "is worse than", "unclear": "is not clearly better or worse than"}
    rows = plural(each.rows, "row")
    on = f"the same {rows}" if each.paired else f"{rows} beside that version's {each.against_rows:,} of the same days"
    sentence = (
        f"Version {each.version} {verdict[each.verdict]} version {each.against}: on {on}"
        f", its {METRIC_NAMES[each.metric]} is {figure(each.error)} against {figure(each.against_error)}"
    )
    if each.low is None or each.high is None or each.ratio is None:
        return f"{sentence}."
    return f"{sentence}, a change of {each.ratio - 1:+.1%} (95% interval: {each.low - 1:+.1%} to {each.high - 1:+.1%})."


def _periods(found: Evaluation) -> "Table":
    from fitserve_core.evaluation.segments import FEWEST_ROWS

    table = _table(
        "From", "Version", "Rows", "Error", "In interval" if found.versions[0].accuracy is None else "Accuracy", ""
    )
    lines = []
    for each in found.versions:
        measured = [period for period in each.periods if period.rows >= FEWEST_ROWS]
        worst = max(measured, key=lambda period: period.error) if len(measured) > 1 else None
        for period in each.periods:
            share = _share(period.coverage if period.accuracy is None else period.accuracy)
            mark = "worst" if period is worst else ""
            lines.append((period.start, str(each.version), f"{period.rows:,}", figure(period.error), share, mark))
    for line in sorted(lines, key=lambda line: line[0]):
        table.add_row(*line)
    return table


def _steps(found: Evaluation) -> "Table":
    table = _table("Steps", "Version", "Rows", "Error", "In interval")
    lines = ((steps, each.version) for each in found.versions for steps in each.steps)
    for steps, version in sorted(lines, key=lambda line: line[0].first):
        words = {0: "in the past", steps.first or 1: str(steps.first), None: f"{steps.first} or more"}
        label = words.get(steps.last, f"{steps.first} to {steps.last}")
        table.add_row(label, str(version), f"{steps.rows:,}", figure(steps.error), _share(steps.coverage))
    return table


def _segments(found: Evaluation, at: int) -> "Table":
    """Each version's figures in its breakdown at this index. The versions of a segment stand together."""
    shares = ("Bias", "In interval") if found.versions[0].accuracy is None else ("Accuracy",)
    table = _table("Segment", "Version", "Rows", "Error", "±", *shares, "")
    lines = [(place, each.version, one) for each in found.versions for place, one in enumerate(each.by[at].segments)]
    for _, version, one in sorted(lines, key=lambda line: line[:2]):
        errors = figure(one.error), _standard_error(one.standard_error)
        bias = () if one.bias is None else ("+" * (one.bias > 0) + figure(one.bias),)
        mark = "too few rows to go by" if one.standard_error is None else ""
        table.add_row(printable(one.value), str(version), f"{one.rows:,}", *errors, *bias, _share(one.hit_rate), mark)
    return table


def _print_weak_spots(each: VersionFigures) -> None:
    if classes := sorted((one for one in each.classes if one.rows), key=lambda one: one.recall or 0)[:_MOST_CLASSES]:
        table = _table("Class", "Rows", "Found", "Missed", "False alarms")
        for one in classes:
            counts = one.rows, one.found, one.rows - one.found, one.false_alarms
            table.add_row(printable(one.label), *(f"{count:,}" for count in counts))
        say(f"\nThe classes that version {each.version} finds least often:")
        print_table(table)
    if each.segments:
        table = _table("Column", "Value", "Rows", "Error", "Expected")
        for segment in each.segments:
            errors = figure(segment.error), figure(segment.expected)
            table.add_row(printable(segment.column), printable(segment.value), f"{segment.rows:,}", *errors)
        say(f"\nWhere version {each.version} does worse than it expects:")
        print_table(table)


def _error(error: float | None) -> str:
    return "" if error is None else figure(error)


def _standard_error(value: float | None) -> str:
    return "" if value is None else figure(float(f"{value:.2g}"))


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
