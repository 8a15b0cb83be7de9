"""Model servers as the gateway sees them."""
