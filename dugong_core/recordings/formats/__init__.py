"""One module a format. `dugong_core.recordings.probe` says what each offers."""
