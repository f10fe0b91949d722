"""The one exception that is meant for users."""


class DugongError(ValueError):
    """This error says what happened, in which file or line, and what to do about it.

    The app and the command line show the message alone, with no traceback.
    """


def is_expected(error: BaseException) -> bool:
    """Say whether the cause lies with the input or the computer, and not with Dugong."""
    return isinstance(error, DugongError | OSError)


def explain(error: BaseException) -> str:
    """Return what to tell the user about `error`.

    >>> explain(PermissionError(13, "Permission denied", "labels"))
    'Permission denied: labels'
    """
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if is_expected(error):
        return str(error)
    return f"Dugong itself failed ({type(error).__name__}: {error}). Your saved work is safe."
