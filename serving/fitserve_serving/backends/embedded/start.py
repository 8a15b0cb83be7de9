"""Starting the embedded model server inside a process."""

import gc
from contextlib import ExitStack
from functools import partial

from fitserve_core.errors import SetupError
from fitserve_serving.backends.embedded.grpc_server import grpc_port
from fitserve_serving.backends.embedded.manager import Manager
from fitserve_serving.backends.embedded.servable import Servable
from fitserve_serving.backends.embedded.source import Source
from fitserve_serving.logs import log
from fitserve_serving.periodic import repeat
from fitserve_serving.settings import Settings


def start_runtime(source: Source, settings: Settings, cleanup: ExitStack) -> Manager:
    """Load the models, follow `source`, and serve gRPC until `cleanup` closes."""
    gc.freeze()  # a full collection would walk all of TensorFlow's objects, and stall requests meanwhile
    manager = Manager(source.entries(), partial(Servable, warm_up=source.warm_up, timeout=settings.timeout))
    last_complaint = ""

    def poll_config() -> None:
        nonlocal last_complaint
        try:
            manager.configure(source.entries())
            last_complaint = ""
        except SetupError as error:
            if str(error) != last_complaint:
                log.warning("the config stays as it was: %s", last_complaint := str(error))

    for poll, seconds in ((poll_config, source.config_seconds), (manager.poll_folders, source.folder_seconds)):
        if seconds > 0:
            repeat(poll, seconds)
    if settings.grpc_port:
        cleanup.enter_context(grpc_port(manager, settings))
    return manager
