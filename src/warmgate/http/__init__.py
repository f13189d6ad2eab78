"""Connections on both sides, and the bridges to and from ASGI."""
