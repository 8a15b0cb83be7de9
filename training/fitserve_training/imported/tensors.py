"""Reading tensors out of a table's cells: image files, `.npy` files, and lists of numbers such as token ids.

Only `add` and `evaluate` do this, on the user's own table. A server never opens a file that a caller names.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.model.card import PixelRange, TensorReading, TensorSpec
from fitserve_core.tables.columns.text import MAX_CHARACTERS
from fitserve_core.tables.reading.cells import Cell, clean, quote
from fitserve_core.wire import Tensor, Tensors
from fitserve_training.framework import tf
from fitserve_training.imported.network import row_shape, width_of
from fitserve_training.tables.raw_table import RawTable

_IMAGE_SUFFIXES = ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp"
_SEPARATORS = re.compile(r"[\s,;\[\]()]+")
_LIST = re.compile(r"[\[(].*|\S+([\s,;]+\S+)+", re.DOTALL)
_PIXEL_RANGES: dict[PixelRange, tuple[int, int]] = {"0..255": (0, 255), "0..1": (0, 1), "-1..1": (-1, 1)}
_ROWS_AT_ONCE = 32
_SAMPLED_CELLS = 50


def holds_tensors(spec: TensorSpec, table: RawTable, at: int) -> bool:
    """Whether each cell of the column at `at` is a row's whole tensor for the input `spec`, as no kind of column is."""
    cells = table.columns[at]
    texts = [cell.strip() for cell in cells[:_SAMPLED_CELLS] if isinstance(cell, str) and cell.strip()]
    if spec.dtype == "string":
        return are_images(texts) or any(isinstance(cell, str) and len(cell) > MAX_CHARACTERS for cell in cells)
    if (width := width_of(spec)) == 1 or not texts:
        return False
    are_lists = any(map(_LIST.fullmatch, texts)) and all(map(_is_numbers, texts))
    # A number with a decimal comma or a thousands separator looks like a list.
    if are_lists and width and table.kind_of(at) == "number":
        return False
    return are_lists or are_images(texts) or texts[0].endswith(".npy")


def are_images(cells: Sequence[Cell]) -> bool:
    """Whether most of the first cells name an image file."""
    sample = cells[:_SAMPLED_CELLS]
    return 2 * sum(clean(cell).lower().endswith(_IMAGE_SUFFIXES) for cell in sample) > len(sample)


class TensorReader:
    """Turns rows of cells into a network's `inputs`. Paths start at `folder`, or else at the working directory."""

    def __init__(self, inputs: Sequence[TensorSpec], reading: TensorReading, folder: Path) -> None:
        self._inputs, self._reading, self._folder = inputs, reading, folder

    def batches(self, cells: Mapping[str, Sequence[Cell]], place: Callable[[int], str]) -> Iterator[Tensors]:
        """All rows in their order, a few of equal shapes at a time. `place` names a row's index in errors."""
        count = len(next(iter(cells.values())))
        rows = ([self._tensor(spec, cells, row, place) for spec in self._inputs] for row in range(count))
        for _, alike in groupby(rows, lambda tensors: [tensor.shape for tensor in tensors]):
            while batch := list(islice(alike, _ROWS_AT_ONCE)):
                yield {spec.name: np.stack([row[at] for row in batch]) for at, spec in enumerate(self._inputs)}

    def _tensor(
        self, spec: TensorSpec, cells: Mapping[str, Sequence[Cell]], row: int, place: Callable[[int], str]
    ) -> Tensor:
        names = self._reading.columns[spec.name]
        try:
            parts = [self._parse(spec, cells[name][row]) for name in names]
            return _conformed(spec, parts[0] if len(parts) == 1 else np.concatenate(parts, axis=None))
        except OSError as error:
            fault = f"the file {quote(clean(cells[names[0]][row]))} cannot be read: {error.strerror}"
        except tf.errors.OpError:
            fault = f"{quote(clean(cells[names[0]][row]))} is no image that TensorFlow can decode"
        except (ValueError, EOFError) as error:
            fault = str(error)
        raise InputError(f"{place(row)}, column {quote(names[0])}: {fault}.")

    def _parse(self, spec: TensorSpec, cell: Cell) -> Tensor:
        text = clean(cell)
        is_image = text.lower().endswith(_IMAGE_SUFFIXES)
        if spec.dtype == "string":
            as_written = cell if isinstance(cell, str) else text
            is_file = is_image and self._path(text).is_file()
            return np.array(self._path(text).read_bytes() if is_file else as_written.encode(), object)
        if is_image:
            return self._image(self._path(text), row_shape(spec))
        if text.endswith(".npy"):
            return np.asarray(np.load(self._path(text)))
        if not _is_numbers(text):
            raise ValueError(f"expected numbers or a file's path, got {quote(text) if text else 'an empty cell'}")
        return _numbers(text)

    def _path(self, text: str) -> Path:
        return self._folder / text if (self._folder / text).exists() else Path(text)

    def _image(self, path: Path, shape: tuple[int | None, ...]) -> Tensor:
        """Decoded and resized as `keras.utils.image_dataset_from_directory` does it."""
        if self._reading.pixels is None:
            raise ValueError("the scale of the model's pixels is unknown. Add it again with --pixels")
        channels = (shape[2] or 3) if len(shape) == 3 else 1
        pixels = tf.io.decode_image(
            path.read_bytes(), channels=3 if channels == 1 else channels, expand_animations=False
        )
        if channels == 1:  # Only some formats can be decoded as grey.
            pixels = tf.image.rgb_to_grayscale(pixels)
        if len(shape) > 1 and None not in shape[:2]:
            pixels = tf.image.resize(pixels, shape[:2])
        low, high = _PIXEL_RANGES[self._reading.pixels]
        scaled = np.asarray(pixels, np.float64) * ((high - low) / 255) + low
        return scaled if len(shape) == 3 else scaled[..., 0]


def _numbers(text: str) -> Tensor:
    return np.array(list(filter(None, _SEPARATORS.split(text))), np.float64)


def _is_numbers(text: str) -> bool:
    try:
        return _numbers(text).size > 0
    except ValueError:
        return False


def _fits(sizes: Sequence[int | None], shape: Sequence[int | None]) -> bool:
    return len(sizes) == len(shape) and all(wanted in (None, size) for size, wanted in zip(sizes, shape, strict=True))


def _conformed(spec: TensorSpec, values: Tensor) -> Tensor:
    """The values in the dtype and row shape of `spec`. Nothing is padded, since only the user knows on which side."""
    shape = row_shape(spec)
    if not _fits(values.shape, shape):
        # Reshaping would scramble an array whose axes are in another order, such as an image with its channels first.
        axes, wanted = ([size for size in each if size != 1] for each in (values.shape, shape))
        if min(len(axes), len(wanted)) > 1 and not _fits(axes, wanted):
            raise ValueError(f"it has the shape {list(values.shape)}, and the input is {spec.summary}")
        try:
            values = values.reshape([-1 if size is None else size for size in shape])
        except ValueError:
            raise ValueError(f"it has {values.size:,} values, and the input is {spec.summary}") from None
    if spec.dtype == "string":
        return values
    return (values if np.dtype(spec.dtype).kind == "f" else np.rint(values)).astype(spec.dtype)
