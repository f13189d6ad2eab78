"""The parts of the local embedding model. `warmgate.engines.embedder` puts them together."""
