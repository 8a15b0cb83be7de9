"""The review page: one version's model card as a single HTML file, which needs no server and no network.

The console's own modules draw it. Each one becomes a data URL in an import map, and the figures are embedded as JSON.
A Content Security Policy lets the page load nothing else.
"""

import posixpath
import re
from base64 import b64encode
from datetime import UTC, datetime
from hashlib import sha256
from html import escape
from importlib import metadata, resources
from string import Template

import msgspec
from msgspec.structs import replace

from fitserve_core.evaluation.figures import LiveEvaluation
from fitserve_core.model.card import Card
from fitserve_core.model.privacy import public_card, public_report, without_lone_classes
from fitserve_core.model.report import Report, read_report
from fitserve_core.records.folder import RecordFolder
from fitserve_core.records.live import figures_of, read_live
from fitserve_core.store import Store
from fitserve_core.store.release import Canary
from fitserve_core.store.summary import StoredModel, VersionSummary, summarise

_STATIC = resources.files("fitserve_serving") / "console" / "static"
_ENTRY = "review/main.js"
_STYLES = "base", "parts", "pages", "charts", "review"
_IMPORT = re.compile(r'(?<= from ")\.[^"]+(?=";$)', re.MULTILINE)


class Review(msgspec.Struct, kw_only=True):
    """What the page is drawn from. It has the names of the gateway's `/models/NAME`, and holds no path."""

    name: str
    released: int | None
    canary: Canary | None
    shadow: int | None
    versions: list[VersionSummary]
    """The one that is reviewed."""
    card: Card
    report: Report
    live: LiveEvaluation | None
    live_objections: list[str]
    written: str
    fitserve: str


def review_page(store: Store, name: str, version: int, records: RecordFolder | None) -> str:
    """The HTML about a stored version, with the live figures in `records` if it has any. Raises StoreError."""
    modules = {path: _data_url("text/javascript", source) for path, source in _modules(_ENTRY).items()}
    import_map = msgspec.json.encode({"imports": modules}).decode()
    return Template(_read("review/page.html")).substitute(
        title=escape(f"{name} v{version}"),
        icon=_data_url("image/svg+xml", _read("icon.svg")),
        styles=_data_url("text/css", "".join(_read(f"styles/{each}.css") for each in _STYLES)),
        import_map=import_map,
        import_map_hash=b64encode(sha256(import_map.encode()).digest()).decode(),
        entry=modules[_ENTRY],
        # Without a "<", no text of the user's can close the script element or open a comment in it.
        review=msgspec.json.encode(_review(store, name, version, records)).decode().replace("<", "\\u003c"),
    )


def _review(store: Store, name: str, version: int, records: RecordFolder | None) -> Review:
    report = read_report(store.folder(name, version))
    card = without_lone_classes(store.card(name, version), report)
    live, stored = read_live(records, store, name), StoredModel.read(store, name)
    model = summarise(stored._replace(cards=stored.cards | {version: card}), live, {})
    return Review(
        name=name,
        released=model.released,
        canary=model.canary,
        shadow=model.shadow,
        versions=[each for each in model.versions if each.version == version],
        card=replace(public_card(card), examples=None),
        report=public_report(report, card),
        live=live if figures_of(live, version, card) else None,
        live_objections=[each.message for each in model.advice.objections.get(version, ()) if each.kind == "live"],
        written=datetime.now(UTC).isoformat(timespec="seconds"),
        fitserve=metadata.version("fitserve"),
    )


def _modules(entry: str) -> dict[str, str]:
    """The source of `entry` and of all that it imports, by path.

    A data URL has no folder to be relative to, so each import is rewritten to its key in the import map.
    """
    sources: dict[str, str] = {}

    def add(path: str) -> str:
        if path not in sources:
            folder, sources[path] = posixpath.dirname(path), ""
            sources[path] = _IMPORT.sub(lambda found: add(posixpath.normpath(f"./{folder}/{found[0]}")), _read(path))
        return path

    add(entry)
    return sources


def _read(path: str) -> str:
    return (_STATIC / path).read_text("utf-8")


def _data_url(media_type: str, text: str) -> str:
    return f"data:{media_type};charset=utf-8;base64,{b64encode(text.encode()).decode()}"
