"""What watches predictions."""
