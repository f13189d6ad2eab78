"""Fuzzing of the gateway's own parsers. See README.md."""
