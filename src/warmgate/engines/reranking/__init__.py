"""A cross-encoder, which scores passages against a query, in a process of its own."""
