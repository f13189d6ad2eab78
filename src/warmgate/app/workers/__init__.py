"""`warmgate serve --workers N`: a supervisor, and the gateways that it runs on one port."""
