"""The Prior screen."""
