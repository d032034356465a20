"""A formula as source text for other tools. Each language has `source(expression, names)`.

Each has no value where `predict` has none: NaN in a program, and an error in a spreadsheet.
In a program, only comments and strings go beyond ASCII, so that escaping them changes nothing.
"""
