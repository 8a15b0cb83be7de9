"""The protocols. Each decodes a call, has the pipeline answer it, and encodes the result."""
