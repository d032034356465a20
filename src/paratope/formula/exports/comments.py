"""A remark within exported source text."""

_COMMENTS = {"latex": "% {}", "c": "/* {} */"}
_LONGEST_IN_EXCEL = 255  # characters of a text within a formula


def with_comment(source: str, language: str, remark: str) -> str:
    """The `remark` is ours, and holds none of the user's text."""
    if not remark:
        return source
    if language != "excel":
        return f"{_COMMENTS.get(language, '# {}').format(remark)}\n{source}"
    if len(remark) > _LONGEST_IN_EXCEL:
        remark = remark[: _LONGEST_IN_EXCEL - 3] + "..."
    return f'{source}+N("{remark}")'  # N of a text is 0.
