"""Options that several commands share."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fitserve.defaults import DEFAULT_MODELS
from fitserve_core.evaluation.figures import PeriodLength

Name = Annotated[str, Argument(help="The model.", show_default=False)]
Version = Annotated[int, Argument(help="One of its stored versions.", show_default=False)]
Models = Annotated[Path, Option(envvar="FITSERVE_MODELS", file_okay=False, help="The store.")]
Specs = Annotated[Path, Option(envvar="FITSERVE_SPECS", file_okay=False, help="The folder of your own specs.")]
Examples = Annotated[bool, Option(envvar="FITSERVE_EXAMPLES", help="Include the three built-in specs.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Period = Annotated[PeriodLength | None, Option(help="By default, the shortest that gives at most 31 periods.")]

_TABLE = "Reading a table"
Missing = Annotated[list[str] | None, Option(help="A further marker of a missing value.", rich_help_panel=_TABLE)]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as cp1252.", rich_help_panel=_TABLE)]
Decimal = Annotated[Literal[".", ","] | None, Option(help="The decimal mark.", rich_help_panel=_TABLE)]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.", rich_help_panel=_TABLE)
]
Sheet = Annotated[str | None, Option(help="The workbook's sheet.", rich_help_panel=_TABLE)]

Tls = Annotated[bool, Option("--tls", envvar="FITSERVE_TLS", help="Use TLS.")]
CaFile = Annotated[Path | None, Option(envvar="FITSERVE_CA_FILE", help="Use TLS, trusting this certificate.")]
Timeout = Annotated[float, Option(envvar="FITSERVE_TIMEOUT", min=0.001, max=86400, help="Seconds for a request.")]


def promote_command(name: str, version: int, models: Path, *, force: bool = False) -> str:
    """The shell command that would release this version, for a hint."""
    store = [] if models == DEFAULT_MODELS else ["--models", str(models)]
    return shlex.join(["fitserve", "promote", name, str(version), *(["--force"] if force else []), *store])
