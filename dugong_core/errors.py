"""The one exception that is meant for users."""


class DugongError(ValueError):
    """Says what happened, in which file or line, and what to do about it.

    The app and the command line show the message alone, with no traceback.
    """
