"""Clearing the device placements in a SavedModel, so that it loads on a machine with other devices."""

from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from fitserve_core.wire import protocol

_PORTABLE_DEVICES = ("", "/device:CPU:0", "/device:CPU:*")


def unpin(folder: Path) -> None:
    """Rewrite the SavedModel in `folder` so that no node is pinned to a GPU or to another host.

    TF Serving refuses a graph that names a device it lacks, such as /GPU:0. It places unpinned nodes by itself.
    """
    try:
        model = read_saved_model(folder)
    except (OSError, DecodeError, text_format.ParseError, UnicodeDecodeError):
        return  # Loading the model will report the error.
    pinned = [
        node
        for meta_graph in model.meta_graphs
        for node in nodes(meta_graph.graph_def)
        if node.device not in _PORTABLE_DEVICES
    ]
    for node in pinned:
        node.device = "/device:CPU:0" if "cpu:" in node.device.lower() else ""
    if pinned:
        write_saved_model(folder, model)


def nodes(graph: protocol.Message) -> list[protocol.Message]:
    """Return the nodes of a GraphDef, and those of the functions in its library."""
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


def write_saved_model(folder: Path, model: protocol.Message) -> None:
    """Replace the SavedModel message in `folder`, and remove the files that describe the old one."""
    (folder / "saved_model.pb").write_bytes(model.SerializeToString(deterministic=True))
    for outdated in ("saved_model.pbtxt", "fingerprint.pb"):
        (folder / outdated).unlink(missing_ok=True)


def read_saved_model(folder: Path) -> protocol.Message:
    """The SavedModel message in `folder`, from its binary or its text form."""
    if (folder / "saved_model.pb").exists():
        return protocol.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    text = (folder / "saved_model.pbtxt").read_text("utf-8")
    return text_format.Parse(text, protocol.SavedModel(), descriptor_pool=protocol.POOL)
