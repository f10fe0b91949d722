"""Each step through Python, the command line and the browser, beside its floor."""
