"""The in-memory cache beside its peers: memory, speed and pauses."""
