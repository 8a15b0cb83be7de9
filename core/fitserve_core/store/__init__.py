"""The store: a folder of models, their immutable versions, and what is released."""

from fitserve_core.store.store import Store

__all__ = ["Store"]
