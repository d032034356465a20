"""Comparing what an example prints with what a page or a docstring shows."""

import doctest
import re

_LONG_NUMBER = re.compile(r"\d+\.\d{9,}")


def is_shown(shown, printed):
    """`...` stands for any text. Numbers that are printed in full need agree to only six digits."""
    shown, printed = (_LONG_NUMBER.sub(_shortened, text) for text in (shown, printed))
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, flags)


def _shortened(number):
    return f"{float(number[0]):.6g}"


class _Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return is_shown(want, got)


def failures_in(text, name, scope):
    """Run the `>>>` examples of a text in `scope`, and describe each that fails."""
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    test.globs, failures = scope, []
    doctest.DocTestRunner(_Checker(), verbose=False).run(
        test, out=failures.append, clear_globs=False
    )
    return failures
