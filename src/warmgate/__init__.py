"""A fast caching gateway for OpenAI and Anthropic clients."""
