"""Limits that hold across the nodes of a cluster."""
