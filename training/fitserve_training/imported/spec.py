"""The settings for measuring an imported network on a table of labelled rows."""

from fitserve_core.model.card import OutputType, PixelRange
from fitserve_training.tables.spec import TableSpec


class ImportSpec(TableSpec, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """How the table's columns map to the network's tensors. What is left empty is inferred."""

    columns: tuple[str, ...] = ()
    """The columns that fill the network's inputs, in their order."""
    outputs: tuple[str, ...] = ()
    """The network's output for each target."""
    output_types: tuple[OutputType, ...] = ()
    """One for all targets, or one for each."""
    classes: tuple[tuple[str, ...], ...] = ()
    """For each target that has classes, their labels in the order of the output's units."""
    pixels: PixelRange | None = None
