"""The embedded model server, which stands in for TF Serving."""
