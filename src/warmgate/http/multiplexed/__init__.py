"""HTTP/2 and HTTP/3: Hypercorn turns frames into ASGI, and this adds deadlines, limits and resets."""
