"""Loading users' files, and working out what each function depends on. Runs in workers."""
