"""How work on PostgreSQL can fail."""


class PostgresError(Exception):
    """The message names the cause. If a commit was under way, it may have taken effect."""
