"""Worker processes, in which a file can be slow, huge or broken without harm to the gateway.

Each worker imports this package, so it imports nothing.
"""
