"""Running a job: fit, update or measure, then export, test the export as the server would load it, and store it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from msgspec import structs
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fitserve_core.errors import InputError, ModelError, NotFoundError, StoreError
from fitserve_core.evaluation.ground_truth import TableFile
from fitserve_core.model.card import Card, Reading
from fitserve_core.model.examples import check_examples
from fitserve_core.series.listing import forecast_of
from fitserve_core.store import Store
from fitserve_core.store.release import Release
from fitserve_core.store.writer import Writer
from fitserve_core.tables.reading.source import Source
from fitserve_core.terminal import printable
from fitserve_training.export import export
from fitserve_training.fitted import Fitted, Incumbent, Loaded, Trained
from fitserve_training.framework import system_cause, tf, training_device
from fitserve_training.imported.labelled_rows import read_labelled_rows
from fitserve_training.imported.measure import measure
from fitserve_training.imported.network import Network
from fitserve_training.imported.spec import ImportSpec
from fitserve_training.imported.splice import Measured, splice
from fitserve_training.networks.fit import fit_network
from fitserve_training.progress import stage
from fitserve_training.series.fit import fit_forecast
from fitserve_training.series.update import update_forecast
from fitserve_training.specs import Job
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fit import fit_table
from fitserve_training.tables.spec import Sources, TableSpec
from fitserve_training.tables.understand import load_dataset


@dataclass(frozen=True)
class Trainer:
    store: Store
    load: Callable[[Path], Loaded]
    """The model server's own loader."""
    console: Console
    live: bool = False

    def train(self, job: Job) -> Trained:
        """Fit the job's model, and store it as a new version."""
        logs = self.store.folder(job.name) / "logs" / f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
        with training_device(may_use_gpu=not isinstance(job.spec, TableSpec)) as device:
            self.console.print(f"Training {job.name} with {device}", style="bold")
            trained = self._store(job.name, lambda before: self._fit(job, before, logs), job.release, job.fingerprint)
        if logs.exists():
            self.console.print(f"Logs: tensorboard --logdir {logs.parent}")
        return trained

    def update(self, name: str, source: Callable[[Card], Source], options: Reading, release: bool) -> Trained:
        """Store the released forecast `name` anew, with the rows of a table added. `source` opens that for its card."""

        def updated(version: int | None) -> Fitted:
            if version is None:
                raise NotFoundError(f"{name} has no released version to update. Release one with `fitserve promote`.")
            folder, card = self.store.folder(name, version), self.store.card(name, version)
            forecast_of(name, card)
            incumbent = Incumbent(version, folder, card, self.load(folder))
            return update_forecast(incumbent, source(card), options, self.console)

        self.store.require(name)
        with training_device(may_use_gpu=False):
            return self._store(name, updated, release)

    def add(self, name: str, network: Network, spec: ImportSpec, source: Source | None, release: bool) -> Trained:
        """Measure an imported network on the spec's table, or on `source` in its place, and store it."""
        if network.has_own_card:
            raise InputError("fitserve made this SavedModel, so it has its card. Add it without --data.")

        def measured(version: int | None) -> Measured:
            incumbent = self._incumbent(name, version)
            with stage(self.console, "Running the network on the table"):
                rows = read_labelled_rows(network, spec, source, incumbent.card if incumbent else None)
            self._print_reading(rows.dataset)
            options = Reading(spec.encoding, spec.decimal, spec.day_first, spec.missing)
            file = TableFile(source or Path(spec.table), options, spec.sheet)
            with stage(self.console, "Judging the network"):
                return measure(network, rows, spec, file, incumbent, self.console)

        with training_device(may_use_gpu=False):
            return self._store(name, measured, release)

    def _store(
        self, name: str, make: Callable[[int | None], Fitted | Measured], release: bool, fingerprint: str | None = None
    ) -> Trained:
        """`make` gets the number of the released version."""
        writer = Writer(self.store)
        before = writer.state(name).released
        with writer.staging() as staged:
            fitted = make(before)
            card = fitted.card.as_new_version()
            if changes := self.store.interface_changes(name, before, card):
                objection = f"it would break the callers of version {before}: {'; '.join(changes)}"
                card = structs.replace(card, objections=(objection, *card.objections))
            if isinstance(fitted, Measured):
                splice(replace(fitted, card=card), staged)
            else:
                export(replace(fitted, card=card), staged)
            check_examples(card, self.load(staged).run)
            is_wanted = release and not card.objections

            def releases(state: Release) -> bool:
                """The gate judged against the release of the time, which another writer may have changed since."""
                if state.released == before:
                    return is_wanted
                return is_wanted and not (card.targets or self.store.interface_changes(name, state.released, card))

            version, state = writer.commit(name, staged, releases, fingerprint)
        released, objections = state.released == version, card.objections
        if is_wanted and not released:
            objections = ("the release changed in the meantime",)
        for warning in card.warnings:
            self.console.print(Text(printable(f"Warning: {warning}"), "yellow"))
        breaks_callers = bool(self.store.interface_changes(name, state.released, card))
        return Trained(name, version, released, card, objections, breaks_callers)

    def _fit(self, job: Job, released: int | None, logs: Path) -> Fitted:
        try:
            if isinstance(job.spec, TableSpec):
                return self._fit_table(job.spec, job.source, self._incumbent(job.name, released), logs)
            return fit_network(job.spec, self.console, logs, live=self.live)
        except (tf.errors.PermissionDeniedError, tf.errors.ResourceExhaustedError) as error:
            raise StoreError(f"training stopped: {system_cause(error)}") from None

    def _fit_table(self, spec: TableSpec, source: Sources, incumbent: Incumbent | None, logs: Path) -> Fitted:
        with stage(self.console, "Reading the table"):
            dataset = load_dataset(spec, source, incumbent)
        self._print_reading(dataset)
        if dataset.layout:
            return fit_forecast(dataset, spec, incumbent, self.console)
        return fit_table(dataset, spec, incumbent, self.console, logs)

    def _print_reading(self, dataset: Dataset) -> None:
        columns = Table("Column", "Read as", "", box=None, header_style="dim")
        for note in dataset.notes:
            columns.add_row(printable(note.name), note.role, printable(note.note))
        self.console.print(columns, soft_wrap=False)
        for remark in (*dataset.remarks, *dataset.left_out):
            self.console.print(printable(remark))

    def _incumbent(self, name: str, version: int | None) -> Incumbent | None:
        if version is None:
            return None
        folder = self.store.folder(name, version)
        try:
            return Incumbent(version, folder, Card.read(folder), self.load(folder))
        except (StoreError, ModelError) as error:
            self.console.print(f"The released version cannot be served, so it is not compared: {error}")
            return None
