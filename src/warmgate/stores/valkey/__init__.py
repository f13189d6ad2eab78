"""What the nodes of a cluster share through Valkey or Redis."""
