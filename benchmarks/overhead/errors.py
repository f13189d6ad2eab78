"""The two ways that a figure can be absent."""


class UnavailableError(Exception):
    """A program is not installed, or did not start."""


class InvalidRunError(Exception):
    """A run did not do what its case describes, so its figures would mislead."""
