"""Who may call, how often, and which provider-side ids are theirs."""
