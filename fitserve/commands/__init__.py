"""The commands of the command line, by concern."""

import sys

import msgspec

from fitserve_core.errors import FitserveError
from fitserve_core.terminal import printable

_MOST_DETAILS = 10


def say(text: object) -> None:
    print(printable(text), flush=True)


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def complain(error: FitserveError, about: str = "") -> None:
    more = [f"  {detail}" for detail in error.details[:_MOST_DETAILS] if str(detail) not in str(error)]
    print(printable("\n".join([f"error: {about}{error}", *more])), file=sys.stderr, flush=True)
