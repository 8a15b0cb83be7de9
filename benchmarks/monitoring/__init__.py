"""What records, a shadow, outcomes and explanations cost."""
