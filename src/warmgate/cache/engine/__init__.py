"""The in-memory cache: `cache` takes the lock, `store` joins the parts, and every other module is a part."""
