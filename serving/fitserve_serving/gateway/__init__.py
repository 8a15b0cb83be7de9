"""The HTTP gateway, in front of either backend."""
