"""Finding, parsing and validating TOML spec files.

Nothing here imports TensorFlow, so that `up` can skip an unchanged spec quickly.
"""

import difflib
import hashlib
import json
import os
import re
import tomllib
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from fitserve_core.errors import InputError, SpecError
from fitserve_core.store.store import check_name
from fitserve_core.tables.reading.folders import files_of, is_several, root_of
from fitserve_training.networks.spec import NetworkSpec
from fitserve_training.tables.spec import Sources, TableSpec

BUILT_IN = Path(__file__).with_name("built_in")


class Job(NamedTuple):
    """One model to train."""

    name: str
    spec: NetworkSpec | TableSpec
    fingerprint: str | None = None
    """A hash of the spec file's settings and its table's bytes, by which `up` detects a change."""
    source: Sources = None
    """The rows, such as a DataFrame's, if they are in no file. The spec's `table` is then only their name."""
    release: bool = True
    """Whether a version that passes the gate is released, or only stored."""


def find_specs(folder: Path, *, examples: bool = True) -> dict[str, Path]:
    """Return the spec files by model name: those in `folder`, over the built-in ones if `examples` is set."""
    folders = [BUILT_IN, folder] if examples else [folder]
    paths = (path for each in folders for path in sorted(each.glob("*.toml"), key=lambda path: path.stem))
    return {path.stem: path for path in paths if not path.name.startswith(".")}


def read_spec(path: Path, name: str | None = None) -> Job:
    """Parse the spec file `path` into a job, named `name` or after the file. Raises SpecError."""
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        name = check_name(name or path.stem)
    except OSError as error:
        raise SpecError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SpecError(f"{path}: a spec must be saved as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError, InputError) as error:
        raise SpecError(f"{path}: {error}") from None
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
    if "table" not in settings and "target" not in settings:
        network = convert(settings, NetworkSpec, path)
        for key, problem in network.validate():
            raise SpecError(f"{path}: {key}: {problem}")
        return Job(name, network, digest.hexdigest())
    spec = convert(settings, TableSpec, path)
    table = path.parent / Path(spec.table).expanduser()
    try:
        for each in files_of(table) if is_several(table) else [table]:
            with each.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
            digest.update(b"" if each == table else os.fsencode(each.relative_to(root_of(table))))
    except InputError as error:
        raise SpecError(f"{path}: table: {error}") from None
    except OSError as error:
        raise SpecError(f"{path}: table: {table}: {error.strerror}") from None
    return Job(name, msgspec.structs.replace(spec, table=str(table)), digest.hexdigest())


Spec = typing.TypeVar("Spec", bound=msgspec.Struct)


def convert(settings: dict[str, Any], kind: type[Spec], source: object) -> Spec:
    """Validate `settings` as a spec of type `kind`. The SpecError names `source` and the key at fault."""
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        key = place.rstrip("`")
        allowed = list(_allowed_names(_type_at(inspect.type_info(kind), key)))
        if field := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", problem, re.DOTALL):
            key = f"{key}.{field[2]}".lstrip(".")
            nearest = difflib.get_close_matches(field[2], allowed, n=1)
            hint = f"did you mean `{nearest[0]}`?" if nearest else f"the keys here are: {', '.join(allowed)}"
            problem = "is missing" if field[1] == "missing required" else f"is not a key; {hint}"
        elif problem.startswith("Invalid enum value"):
            problem = f"expected one of {', '.join(allowed)}; got {problem.removeprefix('Invalid enum value ')}"
        raise SpecError(f"{source}: {key}: {problem[0].lower()}{problem[1:]}") from None


def _type_at(info: inspect.Type, key: str) -> inspect.Type:
    """Return the type of the setting at a dotted `key`, such as `layers[0].size`."""
    for name in re.findall(r"[a-z_]+", key):
        section = next(each for each in _inner_types(info) if isinstance(each, inspect.StructType))
        info = next(field.type for field in section.fields if field.name == name)
    return info


def _inner_types(info: inspect.Type) -> Iterator[inspect.Type]:
    """Yield `info` and the types inside its unions, lists and dicts, but not those of a struct's fields."""
    yield info
    match info:
        case inspect.UnionType(types=options):
            for option in options:
                yield from _inner_types(option)
        case inspect.ListType(item_type=inner) | inspect.DictType(value_type=inner):
            yield from _inner_types(inner)


def _allowed_names(info: inspect.Type) -> Iterator[str]:
    """Yield the keys of a section, or the choices of a setting."""
    for each in _inner_types(info):
        if isinstance(each, inspect.StructType):
            yield from (field.name for field in each.fields)
        elif isinstance(each, inspect.LiteralType):
            yield from map(str, each.values)
