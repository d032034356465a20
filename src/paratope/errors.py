"""The error that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message names the cause; the command line prints it and exits with 2."""


class ExtrapolationWarning(RuntimeWarning):
    """A prediction was asked for outside the ranges that the formula was fitted on."""
