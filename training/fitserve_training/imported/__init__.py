"""A network that was trained elsewhere: loading it, and giving it a full card from labelled rows.

`network.py` opens it as a SavedModel. `matching.py` and `outputs.py` pair its tensors with a table's columns,
`measure.py` calibrates and judges it, and `splice.py` puts the columns and the output heads into its graph.
"""
