"""Keeping each predicted row, without ever making a caller wait for the disk."""

from fitserve_serving.monitoring.records.lines import Entry
from fitserve_serving.monitoring.records.recorder import RecordCounts, Recorder

__all__ = ["Entry", "RecordCounts", "Recorder"]
