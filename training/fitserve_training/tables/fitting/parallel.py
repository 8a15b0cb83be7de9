"""Running the folds and members of a fit side by side, through joblib.

They run on threads, unless the caller chooses another backend with `joblib.parallel_config`, such as a Dask cluster.
"""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

from fitserve_training.framework import tf

Result = TypeVar("Result")


def in_parallel(function: Callable[..., Result], *iterables: Iterable[Any]) -> list[Result]:
    """Like `map`, with each call as a joblib task.

    The result of `function` must depend on its arguments alone, and both must pickle. Any worker then gives the same
    result, and a task whose worker dies can be run again.
    """
    # Arguments go as one tuple. Dask would scatter a bare array to one worker, and lose it if that worker died.
    tasks = [delayed(_on_cpu)(function, arguments) for arguments in zip(*iterables, strict=True)]
    with warnings.catch_warnings():  # scikit-learn swaps the filters, and threads may put back the wrong ones.
        results: list[Result] = Parallel(n_jobs=len(tasks), prefer="threads", batch_size=1)(tasks)
    return results


def _on_cpu(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    """Steps this small gain little from a GPU, and on the CPU they are repeatable.

    A task starts no tasks of its own, as a forest's fit would. On Dask they could wait for ever for its thread.
    """
    with tf.device("CPU"), parallel_config(backend="sequential"):
        return function(*arguments)
