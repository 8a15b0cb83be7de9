"""Finding what a SavedModel uses that the default TF Serving image, on TensorFlow 2.19 and a CPU, cannot run."""

from collections.abc import Iterator
from pathlib import Path

from fitserve_core.runtime.placement import nodes, read_saved_model

_NEWER_OPERATIONS = {"DecodeJxl", "DecodeWebP", "MakeWeakResourceHandle"}
"""Those that TensorFlow 2.21 registers and 2.19.1 does not, apart from the ones for TPUs and for its own tests."""


def portability_warnings(folder: Path) -> Iterator[str]:
    """A sentence for each reason why TF Serving may fail on the SavedModel in `folder`."""
    graph = [node for each in read_saved_model(folder).meta_graphs for node in nodes(each.graph_def)]
    operations = {node.op for node in graph}
    if newer := sorted(operations & _NEWER_OPERATIONS):
        yield f"TF Serving 2.19 cannot run it, since it uses {', '.join(newer)}. The embedded model server can."
    if "XlaCallModule" in operations or any(
        "_XlaMustCompile" in each.attr and each.attr["_XlaMustCompile"].b for each in graph
    ):
        yield (
            "It needs XLA, as with jit_compile=True or a grouped convolution. TF Serving fails on it unless it is "
            "started with --xla_cpu_compilation_enabled."
        )
    if any(name.startswith("CudnnRNN") for name in operations):
        yield "Its recurrent layers use cuDNN, so it runs only on a GPU. For a CPU, build them with use_cudnn=False."
