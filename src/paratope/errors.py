"""The error and the warnings that users are meant to read."""


class InputError(ValueError):
    """Bad input, with a message that names the cause.

    It is a ``ValueError``. The command line prints the message and exits with status 2.

    Examples
    --------
    >>> from paratope import InputError, fit_formula
    >>> try:
    ...     fit_formula("a*x", [1, 2, 3], [2, 4, 6], start={"a": -1}, bounds={"a": (0, None)})
    ... except InputError as error:
    ...     print(error)
    The start of 'a', -1, lies outside its bounds.
    """


class ExtrapolationWarning(RuntimeWarning):
    """A prediction was asked for outside the ranges that the formula was fitted on.

    Examples
    --------
    >>> import warnings
    >>> from paratope import ExtrapolationWarning, fit_formula
    >>> line = fit_formula("a*x", [1, 2, 3], [2.1, 3.9, 6.0])
    >>> with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
    ...     line.predict([10]).round()
    array([20.])
    """


class MisfitWarning(UserWarning):
    """A search has found no formula that explains the rows.

    The one that it gives lies far above the scatter between neighbouring rows.

    Examples
    --------
    >>> import warnings
    >>> from paratope import MisfitWarning
    >>> warnings.filterwarnings("default", category=MisfitWarning)
    """
