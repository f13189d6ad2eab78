"""The cache of a cluster: memory, with Valkey behind it."""
