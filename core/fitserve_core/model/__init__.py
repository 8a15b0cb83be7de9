"""What a stored version says about itself: its card, its report and its checked examples."""
