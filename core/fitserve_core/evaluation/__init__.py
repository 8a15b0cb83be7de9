"""Measuring predictions against true values, in the same way before a release and after it."""
