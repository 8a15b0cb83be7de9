"""A session on a SavedModel's `serve` graph, loaded by the code that TF Serving loads it with."""

import ctypes
import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from fitserve_core.wire import Tensor, protocol
from fitserve_serving.backends.embedded.libtensorflow import api, tensors
from fitserve_serving.backends.embedded.libtensorflow.api import Code, Pointer, StatusError

Function = Callable[[Sequence[Tensor], api.Buffer], list[Tensor]]
"""It takes the values to feed, and one of `run_options`."""


def run_options(**fields: int) -> api.Buffer:
    return api.Buffer.of(protocol.RunOptions(**fields).SerializeToString())


class Session:
    """Safe to run from many threads. It closes with the last reference, so running calls finish."""

    def __init__(self, session: Pointer, graph: Pointer) -> None:
        self._session, self._graph = session, graph
        weakref.finalize(self, _close, session, graph).atexit = False  # a daemon thread may still be running it

    @staticmethod
    def load(folder: Path, config: protocol.Message) -> tuple["Session", protocol.Message]:
        """Restore the variables and fill the tables. Gives the MetaGraphDef too, or raises StatusError."""
        with ExitStack() as cleanup, ExitStack() as on_failure:
            cleanup.callback(api.delete_session_options, options := api.new_session_options())
            cleanup.callback(api.delete_buffer, described := api.new_buffer())
            on_failure.callback(api.delete_graph, graph := api.new_graph())
            api.checked(api.set_config, options, config.SerializeToString(), config.ByteSize())
            path, tags = os.fsencode(folder.absolute()), (ctypes.c_char_p * 1)(b"serve")
            session = Session(api.checked(api.load_session, options, None, path, tags, 1, graph, described), graph)
            on_failure.pop_all()
            meta_graph = ctypes.string_at(described.contents.data, described.contents.length)
        return session, protocol.MetaGraphDef.FromString(meta_graph)

    def function(self, feeds: Sequence[str], fetches: Sequence[str]) -> Function:
        """What computes the tensors named in `fetches` from values for those in `feeds`."""
        inputs = (api.Output * len(feeds))(*map(self._find, feeds))
        outputs = (api.Output * len(fetches))(*map(self._find, fetches))
        input_slots, output_slots = ctypes.c_void_p * len(feeds), ctypes.c_void_p * len(fetches)

        def run(values: Sequence[Tensor], options: api.Buffer) -> list[Tensor]:
            given, results = input_slots(), output_slots()
            try:
                for index, value in enumerate(values):
                    given[index] = tensors.from_array(value)
                feeding, fetching = (inputs, given, len(given)), (outputs, results, len(results))
                api.checked(api.run_session, self._session, options, *feeding, *fetching, None, 0, None)
                return [tensors.to_array(tensor) for tensor in results[:] if tensor]
            finally:
                for tensor in given[:] + results[:]:
                    api.delete_tensor(tensor)

        return run

    def _find(self, tensor_name: str) -> api.Output:
        name, _, index = tensor_name.partition(":")
        operation = api.find_operation(self._graph, name.encode())
        if not operation or (index or "0") not in map(str, range(api.count_outputs(operation))):
            raise StatusError(Code.NOT_FOUND, f"the graph has no tensor {tensor_name!r}")
        return api.Output(operation, int(index or 0))


def device_types() -> set[str]:
    """Of those that a session gets, such as CPU and GPU."""
    with ExitStack() as cleanup:
        cleanup.callback(api.delete_session_options, options := api.new_session_options())
        cleanup.callback(api.delete_graph, graph := api.new_graph())
        cleanup.callback(api.checked, api.delete_session, session := api.checked(api.new_session, graph, options))
        cleanup.callback(api.delete_devices, devices := api.checked(api.list_devices, session))
        return {api.checked(api.device_type, devices, index).decode() for index in range(api.count_devices(devices))}


def _close(session: Pointer, graph: Pointer) -> None:
    api.checked(api.delete_session, session)
    api.delete_graph(graph)
