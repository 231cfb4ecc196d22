"""The one error that users are meant to read."""


class InputError(ValueError):
    """Unusable input. The message names the cause and the remedy, and needs no traceback."""
