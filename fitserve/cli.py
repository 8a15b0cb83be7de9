"""The `fitserve` command line: a Typer app that registers the subcommands of `fitserve.commands`.

A command imports heavy libraries only when it runs, so that the others start quickly.
"""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from fitserve.commands import (
    add,
    buckets,
    complain,
    evaluate,
    forecast,
    model_server,
    outcomes,
    predict,
    releases,
    report,
    serve,
    show,
    train,
)
from fitserve_core.errors import FitserveError


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one, where Typer would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            is_plain_flag = isinstance(option, TyperOption) and option.is_flag and not option.secondary_opts
            if times > 1 and not (option.multiple or is_plain_flag):
                ctx.fail(f"{'/'.join([*option.opts, *option.secondary_opts])} is given {times} times. Give it once.")
        return super().parse_args(ctx, args)


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve.up)
app.command()(train.train)
app.command()(serve.serve)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(model_server.model_server)
app.command()(predict.predict)
app.command()(forecast.forecast)
app.command()(forecast.update)
app.command()(show.models)
app.command()(evaluate.evaluate)
app.command()(report.report)
app.command()(outcomes.outcomes)
app.command()(outcomes.forget)
for _command in (add.add, releases.promote, releases.rollback, releases.canary, releases.prune):
    app.command()(_command)
app.command()(releases.shadow)
app.command()(releases.delete)
app.command()(buckets.push)
app.command()(buckets.pull)
for _info in app.registered_commands:
    _info.cls = _Command


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fitserve {version('fitserve')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """From a table or a network spec to a served, versioned prediction API."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments`, or in `sys.argv`. A FitserveError is printed, and exits with status 1."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC also raises the errors that it would log.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(arguments, prog_name="fitserve")
    except FitserveError as error:
        complain(error)
        sys.exit(1)
