"""Where uploaded files, vector stores and all that is made from them are kept."""
