"""The error that users are meant to see."""


class InputError(ValueError):
    """Bad input or settings. The message names the place, the cause and the remedy.

    The command line prints it without a traceback and exits with status 2.
    """
