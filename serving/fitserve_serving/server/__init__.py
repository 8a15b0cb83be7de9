"""Processes and ports: what carries calls to the protocols, and guards them on the way."""
