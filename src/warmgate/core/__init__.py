"""The types and protocols that every other package meets through."""
