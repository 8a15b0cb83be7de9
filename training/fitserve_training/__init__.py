"""From a spec to a stored version."""
