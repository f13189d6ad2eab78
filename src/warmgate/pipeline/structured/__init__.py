"""Structured output and shaped text on the request path."""
