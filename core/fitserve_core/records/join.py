"""Joining outcomes to records in DuckDB, to measure each version's live error.

It is a partitioned hash join: both sides are sorted by a hash of the key, and met one slice of hashes at a time, so
memory stays bounded. `matching` decides which prediction an outcome belongs to.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import msgspec
import numpy as np
from msgspec.structs import asdict

from fitserve_core.evaluation.figures import LiveEvaluation, PeriodLength
from fitserve_core.evaluation.periods import time_column
from fitserve_core.evaluation.scoreboard import Scoreboard, ScoredRows
from fitserve_core.model.card import Card, Target, TensorSpec
from fitserve_core.model.forecast import Forecast
from fitserve_core.model.heads import head_of
from fitserve_core.records.database import Database, identifier, input_text, input_texts, json_lines
from fitserve_core.records.folder import RecordFolder, version_of
from fitserve_core.records.matching import load_matches, match
from fitserve_core.records.outcomes import Outcome, first_outcomes
from fitserve_core.series.grid import Grid
from fitserve_core.store.store import Lineage
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.reading.clock import DAY

_SLICE_ROWS = 400_000
_TRIES = 3
_SQL_TYPES = {"string": "VARCHAR", "float64": "DOUBLE"}


class Versions(NamedTuple):
    """The versions of one model, as a join needs them."""

    model: str
    lineage: Lineage
    cards: Mapping[int, Card]
    """The stored ones."""
    lead: int
    """The one that the others are compared with."""


class Join:
    """One target's records and outcomes, matched. Those of a deleted model of the same name are left out."""

    def __init__(self, database: Database, folder: RecordFolder, versions: Versions, target: Target) -> None:
        """`target` is one of the leading version's. Its tables are in a `schema` of their own in the `database`."""
        lead = versions.cards[versions.lead]
        self.target, self.schema = target, f"target_{lead.targets.index(target)}"
        self.database, self._versions = database.cursor(), versions
        self.database.execute(f"CREATE SCHEMA {self.schema}; USE {self.schema}; SET enable_progress_bar = false")
        self._cards = {
            version: card.by_target()[target.name]
            for version, card in versions.cards.items()
            if (target.name, target.task) in [(each.name, each.task) for each in card.targets]
        }
        """The versions that predict the same thing, each with that target alone."""
        self.card = self._cards[versions.lead]
        self._head, self._time = head_of(target), time_column(self.card)
        self.records = [path for path in folder.records(versions.model) if versions.lineage.includes(*version_of(path))]

        tables = {
            path: first
            for path, first in first_outcomes(folder, versions.model)
            if first.target == self.target.name and first.added.isoformat() >= versions.lineage.began
        }
        latest = max(tables.values(), key=lambda first: first.added, default=None)
        self.id = _id_in_sql(latest)
        """The SQL for the hash of a record's or an outcome's key, as the latest table of outcomes defines the key."""
        usable = {path: first.added for path, first in tables.items() if _id_in_sql(first) == self.id}
        forecast = self.card.forecast
        self._is_by_step = bool(forecast and latest and {*forecast.key} <= {*(latest.inputs or ())})
        """Whether a key is a series and a time. That is one row, even if it is forecast again with other inputs."""
        self.tables_with_other_keys = len(tables) - len(usable)

        remembered = folder.matches(versions.model, target.name if lead.other_targets else None)
        load_matches(self.database, remembered)
        self._load_outcomes(list(usable))
        self._load_records()
        self._matches = match(self.database, self.slices(width=0), remembered)
        [is_weighted] = self._column("SELECT count(weight) = count(actual) FROM outcomes")
        self.is_weighted = bool(is_weighted and self.card.weight)
        """Whether the model was trained with weights, and every matched outcome has one."""
        # A growing table that is added every day would otherwise push the records out of the folder.
        for path, added in usable.items():
            if added.astimezone(UTC).replace(tzinfo=None) not in self._matches.needed_tables:
                path.unlink(missing_ok=True)

    def evaluation(self, length: PeriodLength | None) -> LiveEvaluation:
        """Each version's error on the rows that it answered, by periods of that `length`."""
        model, lead, cards = self._versions.model, self._versions.lead, self._cards
        answered = f"{self._head.main_output} IS NOT NULL"
        recorded = self._column(f"SELECT DISTINCT version FROM records WHERE {answered} ORDER BY 1")
        board = Scoreboard(cards, lead if lead in recorded else max(recorded, default=lead))
        for each in self.slices(width=len(self.target.classes) // 10):
            self.database.execute(f"CREATE OR REPLACE TEMP TABLE slice AS {self.labelled('records', each, 'version')}")
            board.add({version: self._judged(version) for version in recorded})
        matched, ambiguous, unmatched, waiting, _ = self._matches
        return LiveEvaluation(
            **asdict(board.evaluation(model, length, self._time)),
            outcomes=matched + ambiguous + unmatched,
            unmatched=unmatched,
            ambiguous=ambiguous,
            waiting=waiting,
            ids={version: cards[version].id for version in (lead, *recorded)},
        )

    def slices(self, width: int) -> Iterator[str]:
        """SQL conditions that each select a range of ids. Rows of a greater `width` come fewer at once."""
        count = math.ceil(max(self._count("given"), self._count("records") * (1 + width)) / _SLICE_ROWS)
        return (f"id BETWEEN {at * 2**64 // count} AND {(at + 1) * 2**64 // count - 1}" for at in range(count))

    @staticmethod
    def labelled(records: str, slice: str, *by: str) -> str:
        """SQL for the latest of the `records` that each outcome belongs to, for each value of `by`, with its value."""
        return f"""SELECT * EXCLUDE (reused) FROM (FROM {records} WHERE {slice})
            JOIN (SELECT id, actual, weight, reused FROM outcomes WHERE {slice} AND actual IS NOT NULL) USING (id)
            WHERE (reused IS NULL OR time < reused) AND weight IS DISTINCT FROM 0
            QUALIFY row_number() OVER (PARTITION BY {", ".join(["id", *by])} ORDER BY time DESC, "row" DESC) = 1"""

    def read(self, statement: Callable[[Sequence[Path]], str], files: Sequence[Path]) -> None:
        """Run a statement on those `files` that still exist. A server may delete an old one at any moment."""
        for left in reversed(range(_TRIES)):
            try:
                if files := [path for path in files if path.exists()]:
                    self.database.execute(statement(files))
                return
            except duckdb.IOException:
                if not left or all(path.exists() for path in files):
                    raise

    def _load_outcomes(self, files: Sequence[Path]) -> None:
        kind = _SQL_TYPES[KINDS[self._head.column_kind].dtype]
        columns = {"key": "VARCHAR", "inputs": "JSON", "added": "TIMESTAMP", "row": "BIGINT", "actual": kind}
        columns["weight"] = "DOUBLE"
        self.database.execute(
            f'CREATE TABLE unsorted (id UBIGINT, added TIMESTAMP, "row" BIGINT, actual {kind}, weight DOUBLE)'
        )
        self.read(
            lambda files: (
                f"""INSERT INTO unsorted SELECT {self.id}, added, "row", actual, weight
                    FROM {json_lines(files, columns)} WHERE actual IS NOT NULL"""
            ),
            files,
        )
        self._sort("given", 'unsorted LEFT JOIN remembered USING (added, "row")')

    def _load_records(self) -> None:
        """Those of a version that is no longer stored have no outputs here. They still match an outcome."""
        fields, outputs, types = zip(*map(_output_in_sql, self._head.specs), strict=True)
        columns = {"key": "VARCHAR", "time": "TIMESTAMP", "row": "INTEGER", "version": "BIGINT", "inputs": "JSON"}
        day = "time::DATE"
        if self._time:
            day = f"coalesce(TRY_CAST({input_text(self._time)}[:10] AS DATE), {day})"
        # Two versions may take different columns, so their rows are compared by those that all versions have.
        shared = _shared_inputs(self.records)
        hashes = "0, 0" if self._is_by_step else f"hash(inputs), {f'hash({input_texts(shared)})' if shared else 0}"
        self.database.execute(
            f"""CREATE TABLE unsorted (id UBIGINT, time TIMESTAMP, "row" INT, version BIGINT, day INT, moment DOUBLE,
                all_inputs UBIGINT, shared_inputs UBIGINT, {", ".join(types)})"""
        )

        def insert(said: Sequence[str], more: dict[str, str]) -> Callable[[Sequence[Path]], str]:
            return lambda files: (
                f"""INSERT INTO unsorted SELECT {self.id}, time, "row", version, {day} - DATE '1970-01-01',
                    {_moment_in_sql(self.card.forecast)}, {hashes}, {", ".join(said)}
                    FROM {json_lines(files, columns | more)} WHERE key IS NOT NULL"""
            )

        stored = {(number, card.id) for number, card in self._cards.items()}
        judged = [path for path in self.records if version_of(path) in stored]
        # A version with several targets records each one's prediction under its name.
        nested = [path for path in judged if self._versions.cards[version_of(path)[0]].other_targets]
        name, struct = identifier(self.target.name), f"STRUCT({', '.join(fields)})"
        for files, prediction, kind in (
            (sorted({*judged} - {*nested}), "prediction", struct),
            (nested, f"prediction.{name}", f"STRUCT({name} {struct})"),
        ):
            self.read(insert([each.format(prediction) for each in outputs], {"prediction": kind}), files)
        self.read(insert(["NULL"] * len(outputs), {}), sorted({*self.records} - {*judged}))
        self._sort("records", "unsorted")

    def _sort(self, table: str, source: str) -> None:
        self.database.execute(f"CREATE TABLE {table} AS FROM {source} ORDER BY id; DROP TABLE unsorted")

    def _judged(self, version: int) -> ScoredRows:
        head = head_of(self._cards[version].targets[0])
        rows = f"FROM slice WHERE version = {version} AND {head.main_output} IS NOT NULL"
        cells = {spec.name: _cells_in_sql(spec) for spec in head.specs}
        found = self.database.execute(
            f"SELECT id, day, moment, actual, weight, {', '.join(chain(*cells.values()))} {rows}"
        )
        ids, days, moments, actual, weights, *columns = map(np.asarray, found.fetchnumpy().values())
        outputs, rest = {}, iter(columns)
        for name, own in cells.items():
            outputs[name] = next(rest) if own == [name] else np.column_stack([next(rest) for _ in own])
        forecast = self._cards[version].forecast
        ahead = Grid(forecast).ahead(moments) if forecast and self.card.forecast else None
        return ScoredRows(ids, days, *head.score(actual, outputs))._replace(
            ahead=ahead, weights=weights if self.is_weighted else None
        )

    def _count(self, table: str) -> int:
        return int(self._column(f"SELECT count(*) FROM {table}")[0])

    def _column(self, query: str) -> list[Any]:
        return [value for (value,) in self.database.execute(query).fetchall()]


def _id_in_sql(outcome: Outcome | None) -> str:
    """A 64-bit hash of the parts that this outcome's key has. Ten million keys collide in one run of 100,000."""
    if outcome is None or not outcome.inputs:
        return "md5_number_lower(key)"
    return f"md5_number_lower(to_json([{'[key], ' if outcome.key else ''}{input_texts(sorted(outcome.inputs))}]))"


def _moment_in_sql(forecast: Forecast | None) -> str:
    """A record's moment, as `Grid.moments` gives it."""

    def number(name: str, kind: str) -> str:
        cell = f"TRY_CAST({input_text(name)} AS {kind})"
        return cell if kind == "DOUBLE" else f"epoch({cell})"

    if forecast is None:
        return "0"
    moment = f"{number(forecast.time, 'TIMESTAMP')} / {DAY}" if forecast.is_date else number(forecast.time, "DOUBLE")
    if clock := forecast.clock:
        moment += (
            f" + ({number(clock.column, 'TIME' if clock.parts == DAY else 'DOUBLE')} - {clock.first}) / {clock.parts}"
        )
    return f"coalesce({moment}, 'NaN'::DOUBLE)"


def _shared_inputs(records: Sequence[Path]) -> list[str]:
    """The inputs that the records of all versions have, or none if there is only one version."""
    names: dict[tuple[int, str], set[str]] = {}
    for path in (path for path in records if version_of(path) not in names):
        with suppress(FileNotFoundError, msgspec.DecodeError), path.open("rb") as file:
            names[version_of(path)] = set(msgspec.json.decode(file.readline()).get("inputs") or ())
    return sorted(set.intersection(*names.values())) if len(names) > 1 else []


def _output_in_sql(spec: TensorSpec) -> tuple[str, str, str]:
    """An output's field in a record, the expression that reads it from the prediction at `{}`, and its column.

    A vector is recorded as a map.
    """
    name, kind = spec.name, _SQL_TYPES[spec.dtype]
    if spec.shape == (None,):
        return f"{name} {kind}", f"{{}}.{name}", f"{name} {kind}"
    return f"{name} MAP(VARCHAR, {kind})", f"map_values({{}}.{name})", f"{name} {kind}[]"


def _cells_in_sql(spec: TensorSpec) -> list[str]:
    """An expression for each number or string that an output has in one row."""
    widths = (spec.shape or ())[1:]
    return [f"{spec.name}[{at + 1}]" for at in range(widths[0] or 0)] if widths else [spec.name]
