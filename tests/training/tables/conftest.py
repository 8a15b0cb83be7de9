import io
from types import SimpleNamespace

import pytest
from rich.console import Console

from fitserve_serving.backends.embedded.servable import Servable
from fitserve_training.export import export
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.fit import fit_table
from fitserve_training.tables.spec import TableSpec


@pytest.fixture(scope="session")
def fit(tmp_path_factory):
    """Fits a dataset with small members, exports it, and loads it as the model server does."""

    def fit(dataset, incumbent=None, layers=(32,)):
        folder, printed = tmp_path_factory.mktemp("fit"), io.StringIO()
        spec = TableSpec(table="/home/someone/rows.csv", target=dataset.target.name, layers=layers)
        fitted = fit_table(dataset, spec, incumbent, Console(file=printed, width=200), folder / "logs")
        export(fitted, folder / "1")
        model = Servable(folder / "1")
        return SimpleNamespace(
            **vars(fitted),
            run=model.run,
            printed=printed.getvalue(),
            logs=folder / "logs",
            released=Incumbent(1, folder / "1", fitted.card, model),
        )

    return fit
