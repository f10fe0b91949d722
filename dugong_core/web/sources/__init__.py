"""The Sources screen: writing, trying and comparing sources."""
