"""What each line of a file is, given the shape that the table's rows usually have."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum, auto
from itertools import groupby

from paratope.data.cells import WORDS, Kind
from paratope.data.lines import COMMENT, SPACES, Shape, split

_MOST_SUMMARIES = 8  # lines in one paragraph


class Role(IntEnum):
    DATA = auto()  # a value or a gap wherever the rows hold values
    PARTIAL = auto()  # a row with cells that are empty or damaged
    MISFIT = auto()  # values, in too many or too few cells
    LABEL_ONLY = auto()  # only text, where the rows hold no values
    LABELLED = auto()  # a label where the rows' first value is
    NAMES = auto()  # text where the rows hold values
    TEXT = auto()  # any other text
    SUMMARY = auto()  # such as Total
    COMMENT = auto()
    BLANK = auto()
    EMPTY_CELLS = auto()
    # These two are data, unless their neighbours say otherwise.
    STATISTIC = auto()  # with a label such as Max
    IN_MARGIN = auto()  # with a label in the rows' empty margin


ROWS = frozenset({Role.DATA, Role.PARTIAL})
BLANKS = frozenset({Role.BLANK, Role.EMPTY_CELLS})
TEXTS = frozenset({Role.NAMES, Role.LABELLED, Role.TEXT, Role.LABEL_ONLY})


def roles_of(
    lines: Sequence[str], shapes: Sequence[Shape], usual: Shape, separator: str
) -> list[Role]:
    """The role of each line, from its own shape and from its neighbours."""
    known = {shape: role_of(shape, usual, separator) for shape in set(shapes)}
    roles = [*map(known.__getitem__, shapes)]
    _settle_summaries(roles)
    for run in runs_of(roles, {Role.IN_MARGIN}):  # One labels a group of rows; more are settings.
        is_settings = len(run) > 1 and _around(roles, run) != (Role.DATA, Role.DATA)
        _recast(roles, run, Role.TEXT if is_settings else Role.DATA)

    first = roles.index(Role.DATA) if Role.DATA in roles else len(roles)
    if [role for role in roles[:first] if role != Role.BLANK][-1:] == [Role.COMMENT]:
        for run in runs_of(roles, {Role.COMMENT}):  # They head these rows, and may head others.
            if run.start > first and roles[run.start - 1] == Role.BLANK:
                _recast(roles, run, Role.TEXT)

    # Labels that repeat beside the rows are levels, as `control` is among doses.
    place = value_places(usual)[0]
    for run in runs_of(roles, {Role.LABELLED}):
        if not ROWS.isdisjoint(_around(roles, run, skipping=BLANKS)):
            labels = Counter(split(lines[at], separator)[place].strip() for at in run)
            if min(labels.values()) > 1 and all(Kind.VALUE in shapes[at] for at in run):
                _recast(roles, run, Role.PARTIAL)
    return roles


def _settle_summaries(roles: list[Role]) -> None:
    labelled = {Role.SUMMARY, Role.STATISTIC}
    if labelled.isdisjoint(roles):
        return
    for run in runs_of(roles, labelled | ROWS):  # a few rows set apart, under a statistic
        is_apart = _around(roles, run)[0] in BLANKS and len(run) <= _MOST_SUMMARIES
        if (
            is_apart
            and roles[run.start] in labelled
            and Role.PARTIAL not in roles[run.start : run.stop]
        ):
            _recast(roles, run, Role.SUMMARY)
    for run in runs_of(roles, labelled):
        is_summary = Role.SUMMARY in roles[run.start : run.stop]
        _recast(roles, run, Role.SUMMARY if is_summary else Role.DATA)
    # A label that many rows bear, with data below them, is a level and no summary.
    summaries = runs_of(roles, {Role.SUMMARY})
    is_common = 2 * roles.count(Role.SUMMARY) >= roles.count(Role.DATA)
    if is_common and any(_around(roles, run)[1] == Role.DATA for run in summaries):
        roles[:] = [Role.DATA if role == Role.SUMMARY else role for role in roles]


def role_of(shape: Shape, usual: Shape, separator: str) -> Role:
    """A line's role, from its shape and that of the rows."""
    places = value_places(usual)
    if shape == COMMENT or (shape[:1] == (Kind.NUMBERED,) and places[0] == 0):
        return Role.COMMENT
    if set(shape) <= {Kind.EMPTY}:
        return Role.EMPTY_CELLS if shape else Role.BLANK
    held = [shape[at] if at < len(shape) else Kind.EMPTY for at in places]
    words, has_values = sum(kind in WORDS for kind in held), Kind.VALUE in held
    fits = len(shape) > places[-1] and not overflows(shape, len(usual))
    if Kind.SUMMARY in shape and Kind.SUMMARY not in usual and has_values:
        return Role.SUMMARY
    if not has_values and 2 * words > max(len(held), 2):
        return Role.NAMES if separator != SPACES or len(shape) == len(usual) else Role.TEXT
    if held[0] in WORDS:
        return Role.LABELLED if fits else Role.TEXT
    if Kind.VALUE not in shape and Kind.GAP not in held:
        return Role.LABEL_ONLY if fits else Role.TEXT
    if not fits:
        return Role.MISFIT
    is_unlabelled = (Kind.VALUE, Kind.TEXT) in zip(shape[: places[0]], usual, strict=False)
    if words or is_unlabelled or Kind.EMPTY in held or not has_values:
        return Role.PARTIAL
    in_margin = places[0] and shape[places[0] - 1] != Kind.EMPTY == usual[places[0] - 1]
    if Kind.STATISTIC in shape and Kind.STATISTIC not in usual:
        return Role.SUMMARY if in_margin else Role.STATISTIC
    return Role.IN_MARGIN if in_margin else Role.DATA


def value_places(shape: Shape) -> list[int]:
    return [place for place, kind in enumerate(shape) if kind == Kind.VALUE]


def overflows(shape: Shape, width: int) -> bool:
    """Whether the first thing beyond the table's columns is a value, and so no note."""
    beyond = (kind for kind in shape[width:] if kind not in (Kind.EMPTY, Kind.GAP))
    return next(beyond, None) == Kind.VALUE


def runs_of(roles: Sequence[Role], members: Collection[Role]) -> Iterator[range]:
    """The indices of each unbroken run of lines that have one of these roles."""
    start = 0
    for is_member, run in groupby([*roles], members.__contains__):
        end = start + len([*run])
        if is_member:
            yield range(start, end)
        start = end


def _around(
    roles: Sequence[Role], run: range, skipping: Collection[Role] = ()
) -> tuple[Role | None, ...]:
    """The roles of the line above a run and of the line below it."""
    sides = range(run.start - 1, -1, -1), range(run.stop, len(roles))
    return (
        *(next((roles[at] for at in side if roles[at] not in skipping), None) for side in sides),
    )


def _recast(roles: list[Role], run: range, role: Role) -> None:
    roles[run.start : run.stop] = [role] * len(run)
