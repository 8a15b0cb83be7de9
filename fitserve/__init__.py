"""fitserve."""
