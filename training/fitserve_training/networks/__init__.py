"""Networks whose layers and data a spec spells out."""
