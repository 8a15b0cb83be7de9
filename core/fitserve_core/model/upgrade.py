"""Schema migration on read: the one place that knows how earlier releases wrote their documents.

A step changes a parsed JSON document in place. The stored files are never rewritten, since a bucket knows a version by
their hashes. To change a document, add a step to `_STEPS`, and a test on the frozen stores in tests/formats.
"""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from fitserve_core.model.anonymity import count_public, is_too_short_to_identify
from fitserve_core.tables.reading.cells import quote

Json = dict[str, Any]


def upgrade(kind: str, document: Json, stored_format: int) -> Json:
    """Bring a document of `stored_format` up to today's. `kind` is its struct's name, such as "Card"."""
    for step_kind, since_format, step in _STEPS:
        if step_kind == kind and stored_format < since_format:
            step(document)
    return document


def _name_the_split(card: Json) -> None:
    """A table model of format 1 was tested in one way only, by random cross-validation."""
    if card["kind"] == "table" and (score := card.get("score")):
        names = {"linear": "a linear model", "constant": "a constant guess"}
        use = {"split": "random", "baselines": {name: score[key] for key, name in names.items() if key in score}}
        use |= {key: score.get(key, 0) for key in ("error", "standard_error", "rows")}
        score |= {"split": "random", "uses": [use]}


def _add_id(card: Json) -> None:
    """The time of creation serves as the id. Format 2 named its records and drift counts by these digits."""
    card["id"] = re.sub(r"\D", "", card.get("created", "")[:19])


def _unlist_private_values(card: Json) -> None:
    """Every category was listed. The SavedModel knows each by training's spelling alone, so it stays in memory."""
    columns = [column for column in card.get("columns", ()) if column["kind"] == "category"]
    uses = (card.get("score") or {}).get("uses", ())
    subjects = [use.get("columns") for use in uses if use["split"] in ("group", "known")]
    # A column whose values have the same row counts as the subjects is another name for them.
    subject_counts = [column["counts"] for column in columns if [column["name"]] in subjects]
    for column in columns:
        values, counts, rows = column["categories"], column["counts"], _rows(card) - column.get("missing", 0)
        public = 0 if counts in subject_counts else count_public(values, counts, rows)
        column |= {"categories": values[:public], "unlisted": values[public:]}


def _rename_lone_classes(card: Json) -> None:
    """A class that only one row had was served. It keeps its probability, under a name that tells nothing."""
    target = card.get("target") or {}
    # `constant` is each class's share of the rows, with half a row added to each.
    shares = zip(target.get("classes", ()), target.get("constant", ()), strict=False)
    lone = [label for label, share in shares if share * _rows(card) < 1.75 and not is_too_short_to_identify(label)]
    names = {label: f"(private class {number})" for number, label in enumerate(lone, 1)}

    def renamed(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: renamed(value) for key, value in part.items()}
        if isinstance(part, list):
            return list(map(renamed, part))
        for label, name in names.items() if isinstance(part, str) else ():
            part = name if part == label else part.replace(quote(label), name)
        return part

    if names:
        target |= {key: renamed(target.get(key)) for key in ("classes", "positive")} | {"private_classes": len(names)}
        card |= {key: renamed(card[key]) for key in ("predictions", "warnings", "objections")}
        card["score"]["classes"] = renamed(card["score"].get("classes", []))
        card["examples"]["outputs"] = renamed(card["examples"]["outputs"])


def _need_complete_columns(card: Json) -> None:
    """What a gap costs was not measured, so any gets a notice in a column that training never lacked."""
    for column in card.get("columns", ()) if card["kind"] == "table" else ():
        column["needed"] = not column.get("missing")


def _rows(card: Json) -> int:
    """The length of the training table. A column's counts lack the rows whose category only one row had."""
    counted = (sum(column["counts"]) + column.get("missing", 0) for column in card["columns"])
    return int(max((card.get("score") or {}).get("learnt_rows", 0), *counted))


def _list_far_rows(report: Json) -> None:
    """Far outliers were counted in an outer bin, which reached from the other rows to the furthest of them."""
    agreement = report.get("agreement") or {}
    if bins := list(pairwise(agreement.get("edges", ()))):
        widths = [high - low for low, high in bins]
        near = [at for at, width in enumerate(widths) if width <= 1.01 * widths[len(bins) // 2]]
        agreement["far"] = [
            {"rows": rows, "actual": bins[actual], "predicted": bins[predicted], "is_exact": False}
            for actual, line in enumerate(agreement["counts"])
            for predicted, rows in enumerate(line)
            if rows and not (actual in near and predicted in near)
        ]
        agreement["counts"] = [[agreement["counts"][actual][predicted] for predicted in near] for actual in near]
        agreement["edges"] = agreement["edges"][near[0] : near[-1] + 2]


def _mark_importance_held_out(report: Json) -> None:
    """It was measured by the folds' models, on their held-out rows."""
    report["importance_held_out"] = bool(report.get("importance"))


def _parse_log(release: Json) -> None:
    """The log held sentences, such as "release 2, canary 3 at 10%, shadow 1"."""
    entries = []
    for sentence in release.get("log", []):
        if not (found := re.fullmatch(r"release (\d+)(?:, canary (\d+) at (\S+)%)?(?:, shadow (\d+))?", sentence)):
            raise ValueError(f"its log has the entry {sentence!r}")
        released, canary, percent, shadow = found.groups()
        entries.append(
            {
                "released": int(released),
                "canary": canary and {"version": int(canary), "percent": float(percent)},
                "shadow": shadow and int(shadow),
            }
        )
    release["log"] = entries


def _upgrade_release(entry: Json) -> None:
    if release := entry.get("release"):
        del upgrade("Release", release, release["format"])["format"]


_STEPS: list[tuple[str, int, Callable[[Json], None]]] = [
    # The kind of document, the first format that needs no such step, and the step. They run in this order.
    ("Card", 2, _name_the_split),
    ("Card", 3, _add_id),
    ("Card", 3, _unlist_private_values),
    ("Card", 3, _rename_lone_classes),
    ("Card", 3, _need_complete_columns),
    ("Report", 3, _list_far_rows),
    ("Report", 3, _mark_importance_held_out),
    ("Release", 3, _parse_log),
    ("Entry", 3, _upgrade_release),
]
