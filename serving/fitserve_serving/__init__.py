"""The gateway and the embedded model server."""
