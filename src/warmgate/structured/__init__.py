"""JSON that fits its schema, and text in the shape that a caller asks for."""
