"""Documents on the request path."""
