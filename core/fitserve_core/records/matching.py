"""Deciding which prediction an outcome belongs to, when keys may come again. It is a point-in-time join.

An outcome can only belong to the first row that was recorded under its key. It is *ambiguous*, and is left out, if:

- a row with other inputs had also come under that key when the outcome was added;
- its own table gives that key another value too;
- or it came before any prediction, in a table whose other keys are seen to come again.

A match is remembered, so that an outcome does not pass to a later row once old records have been deleted.
"""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from fitserve_core.files import atomic_write
from fitserve_core.records.database import Database, path_literal, write_parquet

_KEYS = """
INSERT INTO keys SELECT id, min(time), min(time) FILTER (is_another_row) FROM (
    SELECT id, time,
        shared_inputs != first(shared_inputs) OVER (PARTITION BY id ORDER BY time, "row")
        OR all_inputs != first(all_inputs) OVER (PARTITION BY id, version ORDER BY time, "row") AS is_another_row
    FROM records WHERE {slice}
) GROUP BY id"""

_REUSING_TABLES = """
INSERT INTO reusing_tables SELECT DISTINCT added
FROM (FROM given WHERE {slice}) JOIN (FROM keys WHERE {slice}) USING (id)
WHERE reused IS NOT NULL OR matched_to < first_seen"""

_VERDICTS = """
INSERT INTO verdicts SELECT id, added, "row", actual, weight, coalesce(matched_to, first_seen), CASE
    WHEN first_seen IS NULL OR matched_to < first_seen THEN 'unmatched'
    WHEN greatest(added, first_seen) >= reused
        OR min(actual) OVER own_table != max(actual) OVER own_table
        OR (added < first_seen AND added IN (FROM reusing_tables)) THEN 'ambiguous'
    ELSE 'matched' END
FROM (FROM given WHERE {slice}) LEFT JOIN (FROM keys WHERE {slice}) USING (id)
WINDOW own_table AS (PARTITION BY id, added)"""

_OUTCOMES = """
INSERT INTO outcomes SELECT id,
    arg_max(actual, added) FILTER (verdict = 'matched'),
    arg_max(weight, added) FILTER (verdict = 'matched'),
    max(added) FILTER (verdict = 'matched'),
    coalesce(arg_max(verdict, added) FILTER (verdict != 'unmatched') = 'ambiguous', false),
    any_value(reused)
FROM (FROM verdicts WHERE {slice}) LEFT JOIN (FROM keys WHERE {slice}) USING (id) GROUP BY id"""

_NEEDED_TABLES = """
INSERT INTO needed_tables SELECT added FROM outcomes WHERE {slice} AND added IS NOT NULL
UNION SELECT max(added) FROM verdicts WHERE {slice} GROUP BY id, actual HAVING arg_max(verdict, added) != 'matched'"""


class Matches(NamedTuple):
    """Counts of keys. One whose first row has its outcome, and whose later outcome is ambiguous, counts as both."""

    matched: int
    ambiguous: int
    unmatched: int
    waiting: int
    """Recorded keys with no outcome."""
    needed_tables: set[datetime]
    """When each table was added that still holds an outcome which no later table repeats or corrects."""


def load_matches(database: Database, path: Path) -> None:
    """Create the table `remembered`, with the time of the prediction that each outcome was matched to before."""
    database.execute('CREATE TABLE remembered (added TIMESTAMP, "row" BIGINT, matched_to TIMESTAMP)')
    if path.exists():
        database.execute(f"INSERT INTO remembered FROM read_parquet({path_literal(path)}, hive_partitioning = false)")


def match(database: Database, slices: Iterable[str], path: Path) -> Matches:
    """Match the table `given` to the table `records`, one slice of ids at a time, and remember the result at `path`.

    It creates the table `outcomes`. There a key's `actual` is the true value of its records from before `reused`.
    """
    database.execute(
        """CREATE TABLE keys (id UBIGINT, first_seen TIMESTAMP, reused TIMESTAMP);
        CREATE TABLE reusing_tables (added TIMESTAMP);
        CREATE TABLE needed_tables (added TIMESTAMP);
        CREATE TABLE verdicts AS SELECT id, added, "row", actual, weight, matched_to, '' AS verdict FROM given LIMIT 0;
        CREATE TABLE outcomes AS
            SELECT id, actual, weight, added, false AS is_ambiguous, added AS reused FROM given LIMIT 0"""
    )
    slices = list(slices)
    for statement in (_KEYS, _REUSING_TABLES, _VERDICTS, _OUTCOMES, _NEEDED_TABLES):
        for each in slices:
            database.execute(statement.format(slice=each))
    with atomic_write(path, private=True) as file:
        write_parquet(database, 'SELECT added, "row", matched_to FROM verdicts WHERE matched_to IS NOT NULL', file)
    [(matched, ambiguous, unmatched, total, keys)] = database.execute(
        """SELECT count(actual), count() FILTER (is_ambiguous), count() FILTER (actual IS NULL AND NOT is_ambiguous),
            count(), (SELECT count() FROM keys) FROM outcomes"""
    ).fetchall()
    needed = {added for (added,) in database.execute("FROM needed_tables").fetchall()}
    return Matches(matched, ambiguous, unmatched, keys - (total - unmatched), needed)
