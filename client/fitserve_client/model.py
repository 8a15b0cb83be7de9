"""`Model`: predicting rows, frames and files with one version, whether it runs in this process or behind a server."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from fitserve_client.plain import plain
from fitserve_client.prediction import Prediction
from fitserve_client.predictor import Predictor
from fitserve_core import notebook
from fitserve_core.model.card import Reading
from fitserve_core.rows import raw_column, read_rows
from fitserve_core.tables.reading.frames import frame_source, table_path

if TYPE_CHECKING:
    from fitserve_client.scoring import Scored

Frame = TypeVar("Frame")


class Model(Predictor):
    """One version of a model, as `fitserve.load` returns it. Every failure is a FitserveError.

    It is safe to share between threads.

    Attributes:
        name: The model's name.
        version: The version's number.
        card: The model card: what it takes, what it gives, and how good it is.
    """

    def predict(self, rows: Any, *, explain: bool = False) -> Prediction:
        """Predict some rows.

        Args:
            rows: A DataFrame or an Arrow stream, or a row, a record or a list of either. NumPy arrays may stand for
                lists, and bytes for text.
            explain: Whether to add each column's share in each prediction of a table model.

        Returns:
            The `predictions`, one for each row, with `notices` on values that are unlike training's.

        Raises:
            InputError: If a row does not fit the model. Its `details` have the row and column of each fault.
        """
        if frame := frame_source(rows):
            from fitserve_client.scoring import predict_frame  # the table reader would slow every start

            return predict_frame(self, frame, explain=explain)
        batch = read_rows(self.card, self.schema, document := plain(rows))
        keys = raw_column(self.card, document, self.key) if self.key else None
        predictions, explanations = self.run_batch(batch, keys, explain=explain)
        return Prediction(self.name, self.version, predictions, batch.notices).with_extras(explanations)

    def score_file(
        self,
        source: Any,
        out: str | Path,
        *,
        reading: Reading | None = None,
        sheet: str | None = None,
        explain: bool = False,
        progress: Callable[[float], None] = lambda done: None,
    ) -> "Scored":
        """Write a table with its predictions to a new file, which appears whole or not at all.

        Args:
            source: The table to score: a file, a folder, a glob pattern, a DataFrame or an Arrow stream.
            out: The file to write. Its name gives the format: .csv, .tsv, either with .gz, .parquet or .xlsx.
            reading: The encoding, decimal mark, order of dates and missing markers, where the file leaves them open.
            sheet: A workbook's sheet.
            explain: Whether to add the reasons for each prediction.
            progress: Called with the share of the file that is done.

        Returns:
            How many `rows` were scored, how many were left `unscored` for a bad cell, and `notices` about the file.
        """
        from fitserve_client.scoring import score_file

        table = frame_source(source) or table_path(source)
        return score_file(self, table, Path(out), reading or Reading(), sheet, progress, explain=explain)

    def score_frame(self, frame: Frame, *, reading: Reading | None = None, explain: bool = False) -> Frame:
        """Add the columns that a scored file gains to a DataFrame. A row with a bad cell gets nulls and a notice.

        Args:
            frame: A pandas, Polars, Spark or Dask DataFrame. The last two are scored lazily, on their workers.
            reading: The decimal mark, order of dates and missing markers of columns that hold text.
            explain: Whether to add the reasons for each prediction.

        Returns:
            A new frame of the same kind, with the same rows and index.

        Raises:
            InputError: If the frame lacks a column.
        """
        from fitserve_client.engines import FrameScorer

        scored: Frame = FrameScorer(self, reading or Reading(), explain).score(frame)
        return scored

    def __repr__(self) -> str:
        return f"<fitserve model {self.name}, version {self.version}: {self.card.summary}>"

    def _repr_html_(self) -> str:
        return notebook.heading(f"{self.name}, version {self.version}") + self.card._repr_html_()
