"""What happens to a model call between its arrival and its reply."""
