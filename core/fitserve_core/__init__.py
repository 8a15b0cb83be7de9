"""What every other part shares: cards, the store, rows, tables, tensors and errors."""
