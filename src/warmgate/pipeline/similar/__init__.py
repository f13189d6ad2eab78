"""Similar questions on the request path, and the evidence that is gathered behind it."""
