"""What `serve --record` keeps of predictions, and the true values that arrive for them."""
