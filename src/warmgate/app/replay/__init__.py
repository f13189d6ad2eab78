"""Puts logged requests through the cache's own parts, with no upstream and no running gateway."""
