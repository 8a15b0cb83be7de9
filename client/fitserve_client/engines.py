"""Adding predictions to a DataFrame. Spark's and Dask's are scored lazily, partition by partition.

No engine is imported here until a frame of its own is passed, so none is a requirement.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow

from fitserve_client.predictor import Predictor
from fitserve_client.scoring import added_table
from fitserve_core.errors import InputError
from fitserve_core.model.card import Reading
from fitserve_core.rows.added import free_names
from fitserve_core.tables.reading.frames import frame_source

_SPARK_TYPES = {"bool": "boolean", "double": "double", "float": "float", "int64": "long", "string": "string"}


@dataclass(frozen=True)
class FrameScorer:
    """Scores frames with one model. It is pickled, model and all, and sent to the engine's workers."""

    model: Predictor
    reading: Reading
    explain: bool
    is_partitioned: bool = False

    def score(self, frame: Any) -> Any:
        """A frame of the same kind, with the columns that a scored file gains."""
        if _is_instance(frame, "pyspark.sql"):
            return replace(self, is_partitioned=True)._score_spark(frame)
        if _is_instance(frame, "dask.dataframe"):
            return replace(self, is_partitioned=True)._score_dask(frame)
        if _is_instance(frame, "pandas"):
            return self._score_pandas(frame)
        if _is_instance(frame, "polars"):
            return frame.hstack(sys.modules["polars"].from_arrow(self._added(frame, frame.columns)))
        raise InputError(f"expected a pandas, Polars, Spark or Dask DataFrame, got {type(frame).__name__}")

    def _score_spark(self, frame: Any) -> Any:
        """Scoring no rows here gives the schema, and reports a missing column before any job starts."""
        names = frame.columns
        added = self._added(pyarrow.table([pyarrow.nulls(0)] * len(names), names), names).schema
        # Inside, columns go by position, since mapInArrow fails on names that have a dot or differ only in case.
        places = [f"c{place}" for place in range(len(names) + len(added))]
        numbered = frame.toDF(*places[: len(names)])
        schema = numbered.schema[:]
        for place, field in zip(places[len(names) :], added, strict=True):
            schema.add(place, _SPARK_TYPES[str(field.type)])

        def score_batches(batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
            for batch in batches:
                table = pyarrow.table(batch.columns, names)
                yield from pyarrow.table(table.columns + self._added(table, names).columns, places).to_batches()

        return numbered.mapInArrow(score_batches, schema).toDF(*names, *added.names)

    def _score_dask(self, frame: Any) -> Any:
        from dask import delayed
        from dask.dataframe.utils import make_meta

        # As a task of its own, the model goes to each worker once. As a plain argument it would go with each partition.
        scorer = delayed(self, traverse=False)
        return frame.map_partitions(_score_partition, scorer, meta=self._score_pandas(make_meta(frame)))

    def _score_pandas(self, frame: Any) -> Any:
        added = self._added(frame, list(map(str, frame.columns)))
        # NumPy's integers and booleans have no null, so a bad row would change the dtype of its partition.
        pandas = sys.modules["pandas"]
        nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}
        columns = added.to_pandas(types_mapper=nullable.get)
        return frame.assign(**{name: column.array for name, column in columns.items()})

    def _added(self, rows: Any, taken: list[str]) -> pyarrow.Table:
        """The new columns for these rows, under names that are not `taken`."""
        source = frame_source(rows)
        assert source is not None
        source.is_partition = self.is_partitioned
        added = added_table(self.model, source, self.reading, explain=self.explain)
        return added.rename_columns(free_names(added.column_names, taken))


def _score_partition(partition: Any, scorer: FrameScorer) -> Any:
    return scorer.score(partition)


def _is_instance(value: object, library: str) -> bool:
    """Whether `value` is a DataFrame of this library. If that has not been imported, it cannot be."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, module.DataFrame)
