"""The engine loads, runs and caches what users write with `dugong_core.sources`.

In the app or a command: `runner` asks `definitions` what the folder defines and `vote_cache` what
is stale, and `dispatch` hands that to workers. `reports` has what callers are told.

In a worker: `task` loads the functions through `code`, and a `session` runs them on one recording,
as `function_runs` that read its `inputs`. Each result is an entry of the `cache`.

A long video is first shared out: `share_plans` says what is left to do, a `share_session` does one
share, and the `session` then reuses their `share_answers`.
"""
