"""Which upstream serves a model name."""
