"""Options that several commands share."""

import functools
import inspect
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

from fitserve.defaults import DEFAULT_MODELS
from fitserve_core.evaluation.figures import PeriodLength
from fitserve_core.model.card import Reading

Command = Callable[..., Any]

Name = Annotated[str, Argument(help="The model.", show_default=False)]
Version = Annotated[int, Argument(help="One of its stored versions.", show_default=False)]
Models = Annotated[Path, Option(envvar="FITSERVE_MODELS", file_okay=False, help="The store.")]
Specs = Annotated[Path, Option(envvar="FITSERVE_SPECS", file_okay=False, help="The folder of your own specs.")]
Examples = Annotated[bool, Option(envvar="FITSERVE_EXAMPLES", help="Include the three built-in specs.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Period = Annotated[PeriodLength | None, Option(help="By default, the shortest that gives at most 31 periods.")]

Tls = Annotated[bool, Option("--tls", envvar="FITSERVE_TLS", help="Use TLS.")]
CaFile = Annotated[Path | None, Option(envvar="FITSERVE_CA_FILE", help="Use TLS, trusting this certificate.")]
Timeout = Annotated[float, Option(envvar="FITSERVE_TIMEOUT", min=0.001, max=86400, help="Seconds for a request.")]


def takes(group: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the options of `group`, in place of its first parameter. That gets the group's result."""

    def decorate(command: Command) -> Command:
        shared = inspect.signature(group).parameters
        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [*own, *shared.values()]

        @functools.wraps(command)
        def with_group(**given: Any) -> Any:
            return command(group(**{name: given.pop(name) for name in shared}), **given)

        with_group.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_group.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_group

    return decorate


class TableOptions(NamedTuple):
    """How the user wants a table to be read."""

    reading: Reading
    sheet: str | None


def _table_option(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Reading a table")


def table_options(
    missing: Annotated[list[str] | None, _table_option("A further marker of a missing value.")] = None,
    encoding: Annotated[str | None, _table_option("The file's encoding, such as cp1252.")] = None,
    decimal: Annotated[Literal[".", ","] | None, _table_option("The decimal mark.")] = None,
    day_first: Annotated[bool | None, _table_option("How to read 01/02/2024.", "--day-first/--month-first")] = None,
    sheet: Annotated[str | None, _table_option("The workbook's sheet.")] = None,
) -> TableOptions:
    """The options of every command that reads a table."""
    return TableOptions(Reading(encoding, decimal, day_first, tuple(missing or ())), sheet)


def promote_command(name: str, version: int, models: Path, *, force: bool = False) -> str:
    """The shell command that would release this version, for a hint."""
    store = [] if models == DEFAULT_MODELS else ["--models", str(models)]
    return shlex.join(["fitserve", "promote", name, str(version), *(["--force"] if force else []), *store])
