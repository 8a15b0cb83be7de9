"""The fixed limits on a request. docs/operations.md lists them with the adjustable ones."""

MIB = 1 << 20

MAX_ROWS = 100_000
MAX_RANK = 16
MAX_MESSAGE_BYTES = 64 * MIB
"""The most that a gRPC request may hold, or that the tensors it declares may take together."""

MAX_DETAILS = 100
"""The most errors or notices that one reply lists."""
