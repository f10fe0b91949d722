"""Help with writing sources and the prior: trials, advice and reports on a `Dataset`."""
