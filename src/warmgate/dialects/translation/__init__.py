"""Between Chat, Responses and Messages: each API is read into one neutral form, and written from it."""
