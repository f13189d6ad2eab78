"""Files, vector stores and their indexes in PostgreSQL."""
