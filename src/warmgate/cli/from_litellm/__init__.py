"""Converts a LiteLLM proxy's configuration into ours."""
