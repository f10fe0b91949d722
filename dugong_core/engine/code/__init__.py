"""Loading users' files, and working out what each function depends on. It runs in workers.

`file_tracking` patches `os.stat`, and `program` replaces `__import__`. Change them with care.
"""
