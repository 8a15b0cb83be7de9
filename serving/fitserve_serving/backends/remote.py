"""A model server behind gRPC: TF Serving, or `fitserve model-server`."""

from pathlib import Path
from typing import NamedTuple

from fitserve_client.connection import Connection


class Remote(NamedTuple):
    """How to reach it. This goes to each worker, which has a connection of its own."""

    address: str
    api_key: str | None = None
    ca_file: Path | None = None

    def connect(self) -> Connection:
        return Connection(self.address, api_key=self.api_key, ca_file=self.ca_file, watchful=True)
