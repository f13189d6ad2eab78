"""The OpenAPI document of the admin routes."""
