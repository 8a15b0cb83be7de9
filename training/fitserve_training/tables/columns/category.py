"""Each category has a vector of its own."""

from fitserve_training.tables.columns.base import BaseEmbedding


class Embedding(BaseEmbedding):
    is_category = True
