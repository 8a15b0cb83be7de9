"""Failure drills on real servers. Each returns counts, which the short forms in tests/ assert on."""
