"""A model server behind gRPC: TF Serving, or `fitserve model-server`."""

from pathlib import Path
from typing import NamedTuple


class Remote(NamedTuple):
    """How to reach it. This goes to each worker, which has a connection of its own."""

    address: str
    api_key: str | None = None
    ca_file: Path | None = None
