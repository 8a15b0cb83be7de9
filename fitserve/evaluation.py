"""`fitserve.evaluate`: loads stored versions in this process, and measures them on a labelled table."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from fitserve.defaults import DEFAULT_MODELS
from fitserve.extras import require
from fitserve.training import column_names
from fitserve_core.errors import InputError, NotFoundError
from fitserve_core.model.card import Reading

if TYPE_CHECKING:
    from fitserve.training import Table
    from fitserve_core.evaluation.figures import Evaluation, PeriodLength


def evaluate(
    name: str,
    table: "Table",
    *,
    version: int | Sequence[int] | None = None,
    by: str | Sequence[str] = (),
    period: "PeriodLength | None" = None,
    models: str | os.PathLike[str] = DEFAULT_MODELS,
    reading: Reading | None = None,
    sheet: str | None = None,
) -> "Evaluation":
    """Measure stored versions on a labelled table, and compare them on the same rows. It needs no server.

    Args:
        name: The model's name.
        table: A DataFrame or a table's path, with the inputs and their true values.
        version: One or more stored versions. By default they are the released and the newest.
        by: One or more columns, which need not be inputs. Each version's `by` then has its figures in their segments.
        period: "day", "week", "month" or "year". By default it is the shortest that gives at most 31 periods.
        models: The store.
        reading: The encoding, decimal mark, order of dates and missing markers, where the table leaves them open.
        sheet: A workbook's sheet.

    Returns:
        What `fitserve evaluate --json` prints: the figures of the `versions`, their `comparisons`, and `warnings`.

    Raises:
        FitserveError: If there is no such version, or the table does not fit one.
    """
    require("train", "Evaluating")
    from fitserve_client.plain import plain
    from fitserve_core.evaluation import figures
    from fitserve_core.evaluation.ground_truth import TableFile
    from fitserve_core.runtime.servable import Servable
    from fitserve_core.store import Store
    from fitserve_core.tables.reading.frames import frame_source, table_path
    from fitserve_training import evaluating

    if period not in (None, *(lengths := get_args(figures.PeriodLength))):
        raise InputError(f"period: expected one of {', '.join(lengths)}; got {period!r}")
    store, version = Store(Path(models)), plain(version)
    store.require(name)
    released = store.release(name).released
    asked = [version] if isinstance(version, int) else version
    if not (versions := asked or list(filter(None, [released, *store.versions(name)[-1:]]))):
        raise NotFoundError(f"{name} has no stored version")
    candidates = {}
    for each in dict.fromkeys(versions):
        store.require(name, each)
        card, folder = store.card(name, each), store.folder(name, each)
        candidates[each] = evaluating.Candidate(card, folder, partial(Servable(folder).run, signature=card.signature))
    file = TableFile(frame_source(table) or table_path(table), reading or Reading(), sheet)
    reference = released if released and released in versions else versions[0]
    return evaluating.evaluate(name, candidates, reference, file, period, column_names(() if by is None else by))
