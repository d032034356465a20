"""A formula as source text for other tools. Each module has `source(expression, names)`.

Programs are pure ASCII, so that they stay valid in whatever encoding a console writes them.
"""
