"""Routes: which code answers which request."""
