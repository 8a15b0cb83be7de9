"""A number is itself."""

from typing import Any

from fitserve_training.tables.columns.base import BaseEmbedding


class Embedding(BaseEmbedding):
    def numbers(self, cells: Any) -> list[Any]:
        return [cells]
