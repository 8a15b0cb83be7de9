"""Where the store and the user's specs are, unless an option says otherwise."""

from pathlib import Path

DEFAULT_MODELS = Path("models")
DEFAULT_SPECS = Path("training/networks")
