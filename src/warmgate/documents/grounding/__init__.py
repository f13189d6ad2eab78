"""Puts documents into a request, and their citations into its reply. Nothing here does I/O."""
