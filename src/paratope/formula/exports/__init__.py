"""A formula as source text for other tools. Each module has `source(expression, names)`.

In a program, only comments and strings go beyond ASCII, so that escaping them changes nothing.
"""
