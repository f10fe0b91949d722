"""Running sources and signals over one recording. Runs in workers."""
