"""Models of a user's own table."""
