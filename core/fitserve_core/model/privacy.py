"""Redaction: what callers may see of a card, a report and a model's outputs.

A column's `categories` are its public values (see `anonymity`), and are safe to show anywhere. A stored card has the
private ones as salted hashes. They are text, in `unlisted`, only during training and in cards of formats 1 and 2.
"""

from base64 import b64decode
from hashlib import blake2b
from typing import Any

import numpy as np
from msgspec.structs import replace

from fitserve_core.model.anonymity import is_too_short_to_identify
from fitserve_core.model.card import Card, Column, Examples
from fitserve_core.model.report import Report
from fitserve_core.tables.columns.hashing import salted_hash, spellings
from fitserve_core.tables.reading.cells import plural, quote_all
from fitserve_core.wire import Tensors


def hashed(card: Card) -> Card:
    """The card with its private values as hashes alone. Training stores this, and the card signature gives it."""
    return replace(card, columns=tuple(map(_hashed, card.columns)), examples=public_examples(card))


def public_card(card: Card) -> Card:
    """The card for pages and people. It lacks the hashes too, since only a client that checks rows needs them."""
    columns = tuple(replace(column, unlisted=(), hashes=(), unparsed=(), salt="") for column in card.columns)
    return replace(card, columns=columns, examples=public_examples(card))


def public_report(report: Report, card: Card) -> Report:
    """The report without the private values that its notes quote in formats 1 and 2."""
    notes = {column.name: describe_values(column) for column in card.columns if column.unlisted}
    if card.target and card.target.private_classes:
        notes[card.target.name] = f"classification, {len(card.target.classes)} classes"
    return replace(report, columns=[replace(each, note=notes.get(each.name, each.note)) for each in report.columns])


def without_lone_classes(card: Card, report: Report) -> Card:
    """The card with a stand-in for each class that only one row had, for a page that is handed on.

    Only format 1 has such a class under its own name, since its card lacks the classes' shares that `upgrade` goes by.
    """
    target = card.target
    if not (target and report.agreement and target.classes) or target.constant:
        return card
    sizes = zip(target.classes, map(sum, report.agreement.counts), strict=True)
    lone = [label for label, rows in sizes if rows == 1 and not is_too_short_to_identify(label)]
    names = {label: f"(private class {number})" for number, label in enumerate(lone, 1)}
    classes = tuple(names.get(label, label) for label in target.classes)
    return replace(card, target=replace(target, classes=classes, private_classes=len(lone)))


def public_examples(card: Card) -> Examples | None:
    """The card's examples, with each private value missing. Those of formats 1 and 2 have some."""
    if card.examples is None:
        return None
    inputs = card.examples.inputs | {
        column.name: [_public_cell(cell, column) for cell in card.examples.inputs[column.name]]
        for column in card.columns
        if column.unlisted
    }
    # The recorded outputs are not those of the changed rows.
    return card.examples if inputs == card.examples.inputs else Examples(inputs, {})


def public_outputs(card: Card, outputs: Tensors) -> Tensors:
    """A SavedModel's outputs, in which a private class goes by the card's name for it."""
    if not (card.target and card.target.private_classes and {"label", "probabilities"} <= outputs.keys()):
        return outputs
    classes = np.array([label.encode() for label in card.target.classes], object)
    likeliest = classes[outputs["probabilities"].argmax(axis=1)]
    return outputs | {"label": np.where(np.isin(outputs["label"], classes), outputs["label"], likeliest)}


def describe_values(column: Column) -> str:
    """The report's note on a category that has private values."""
    private = plural(len(column.counts) - len(column.categories), "private value")
    missing = f"{column.missing:,} missing" if column.missing else ""
    return "; ".join(filter(None, (quote_all(column.categories, 4), private, missing)))


def _public_cell(cell: Any, column: Column) -> Any:
    if isinstance(cell, dict):  # A column whose name ends in _bytes is in base64.
        return cell if b64decode(cell["b64"]).decode() in column.categories else {"b64": ""}
    return cell if cell in column.categories else ""


def _hashed(column: Column) -> Column:
    if not column.unlisted:
        return column
    # Formats 1 and 2 have no salt, and every worker must make up the same one.
    salt = column.salt or blake2b(repr(column).encode(), digest_size=16).hexdigest()
    hashes = tuple(tuple(salted_hash(text, salt) for text in each) for each in spellings(column.values))
    return replace(column, unlisted=(), hashes=hashes, salt=salt)
