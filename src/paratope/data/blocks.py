"""Finding the table among a file's lines: one block of rows of one shape, under its names.

Each common shape of line is tried as that of the rows, and the blocks that it gives are weighed.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import pairwise

from paratope.data.cells import WORDS, Kind, kind_of
from paratope.data.header import Header
from paratope.data.lines import (
    COMMENT,
    SPACES,
    Shape,
    check_width,
    join_quoted,
    shape_of,
    shapes_of,
    split,
)
from paratope.data.options import ReadOptions
from paratope.data.roles import BLANKS, ROWS, TEXTS, Role, roles_of, runs_of, value_places
from paratope.data.titles import find_header
from paratope.errors import InputError

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_JUMBLE = re.compile(r"(?=.*\d)(?=.*\S[,;\s])[-+.,;:eE\d\s()\[\]]+")  # numbers run together
_SAMPLE_LINES = 300
_MOST_LOOSE_ROWS = 8  # with no labels, that still belong to the labelled rows above a break
_MOST_SHAPES, _MOST_BLOCKS = 5, 20  # that are weighed; the blocks are of each shape
_RIVAL_SHARE = 1 / 3  # of the best block's weight, at which another may be the table too


@dataclass(frozen=True)
class Block:
    separator: str
    shape: Shape  # of its rows
    header: Header
    start: int  # the index of its first line of data
    roles: list[Role]  # of that line and the rest

    @property
    def end(self) -> int:
        return self.start + len(self.roles)

    @property
    def size(self) -> float:
        """Its rows. One is barely a table, and a preamble's keys and values are hardly one."""
        rows = self.roles.count(Role.DATA) + self.roles.count(Role.PARTIAL) / 2 - 0.9
        is_list = self.shape.count(Kind.VALUE) == 1 and Kind.TEXT in self.shape
        return rows / (rows + 20) if is_list else rows

    @property
    def weight(self) -> float:
        """Rows count for more than columns, and names make a table four times as likely."""
        columns = self.shape.count(Kind.VALUE)
        return self.size * math.sqrt(columns) / (1 if self.header.lines else 4)

    def is_apart_from(self, better: "Block") -> bool:
        """Whether it is on other lines, or is a part that has values where the rest has labels."""
        if self.end <= min((better.start, *better.header.lines)) or self.start >= better.end:
            return True
        is_labelled = (Kind.VALUE, Kind.TEXT) in zip(self.shape, better.shape, strict=False)
        is_part = len(self.roles) < len(better.roles) - 1 and Role.LABELLED not in self.roles[:-1]
        return is_labelled and is_part and self.header.lines[:1] == better.header.lines[:1]

    def __str__(self) -> str:
        return f"{self.start + 1}-{self.end}"


def find_blocks(lines: list[str], separator: str, options: ReadOptions) -> list[Block]:
    """Every block that may be the table, the likeliest first."""
    shapes = shapes_of(lines, separator)
    joined = {} if separator == SPACES else join_quoted(lines, separator)
    for at, whole in joined.items():
        parts = whole.count("\n")
        shapes[at : at + parts + 1] = [shape_of(whole, separator), *[COMMENT] * parts]
        lines[at : at + parts + 1] = [whole, *["#"] * parts]
    wanted = options.rows or range((options.header or 0) + 1, len(lines) + 1)
    low, high = max(wanted.start - 1, options.header or 0), min(wanted.stop - 1, len(lines))
    blocks, all_roles = [], {}
    for shape in _common_shapes(shapes[low:high]):
        check_width(len(shape))
        roles = all_roles[shape] = roles_of(lines, shapes, shape, separator)
        roles[: options.header or 0] = [Role.NAMES] * (options.header or 0)
        ends = (
            (a, _end_of_rows(roles, b, options)) for a, b in _runs(lines, roles, shape, separator)
        )
        sizes = {(a, b): roles[max(a, low) : min(b, high)].count(Role.DATA) for a, b in ends}
        for first, end in nlargest(_MOST_BLOCKS, filter(sizes.get, sizes), key=sizes.__getitem__):
            header, start = find_header(lines, roles, first, shape, separator, options)
            start, end = max(start, low), min(end, high)
            blocks.append(Block(separator, shape, header, start, roles[start:end]))
    apart: list[Block] = []
    for block in sorted(blocks, key=lambda b: (b.header.matches > 0, b.weight), reverse=True):
        if all(block.is_apart_from(better) for better in apart):
            apart.append(block)
    if options.rows and apart:
        return [_stretched(apart, all_roles[apart[0].shape][:high], low)]
    return apart


def the_table(blocks: Sequence[Block]) -> Block:
    """The likeliest block, unless another is plausible too."""
    if not blocks:
        raise InputError("No row of numbers was found.")
    best = blocks[0]
    for other in blocks[1:]:
        upper, lower = sorted((best, other), key=lambda block: block.start)
        may_go_on = value_places(upper.shape) == value_places(lower.shape) and (
            not lower.header.lines or lower.header.names == upper.header.names
        )
        is_rival = other.weight >= _RIVAL_SHARE * best.weight > 0 or lower.start < upper.end
        is_rival &= other.header.matches >= best.header.matches
        # What looks like new names, right under the rows, may be one damaged row.
        is_cut = other.shape == best.shape and other.header.lines[:1] == (best.end,)
        if is_cut or (other.roles.count(Role.DATA) > 1 and (may_go_on or is_rival)):
            advice = f"Choose one, as with --rows {best}"
            if may_go_on or is_cut:
                advice += f", or --rows {upper.start + 1}-{lower.end} for both"
            raise InputError(f"There are tables on lines {upper} and {lower}. {advice}.")
    if best.header.fault:
        raise InputError(best.header.fault)
    return best


def find_separator(lines: Sequence[str], options: ReadOptions) -> str:
    """The one under which a sample of the lines holds the best table."""
    if rows := options.rows:
        lines = lines[max(rows.start - 3, 0) : rows.stop - 1]
    elif options.header:
        lines = lines[options.header - 1 :]
    sample = [*lines[:_SAMPLE_LINES], *lines[_SAMPLE_LINES :: len(lines) // _SAMPLE_LINES + 1]]
    used = [each for each in _SEPARATORS if each == SPACES or any(each in line for line in sample)]
    hints = ReadOptions(header=0 if options.header == 0 else None, expected=options.expected)
    found = [block for each in used for block in find_blocks(sample[:], each, hints)[:1]]

    def is_jumbled(block: Block) -> bool:
        cells = split(sample[block.start + block.roles.index(Role.DATA)], block.separator)
        texts = (cell for cell in (*cells, *block.header.names) if kind_of(cell) == Kind.TEXT)
        return any(map(_JUMBLE.fullmatch, texts))

    clean = [block for block in found if not is_jumbled(block)]

    def merit(block: Block) -> tuple[bool, bool, float]:
        # Commas and spaces also stand inside numbers and dates; the other separators never do.
        is_sure = block.separator in "\t;|" and len(block.shape) > 1
        factor = 1 / 3 if block not in clean else 8 if is_sure else 1
        is_large = all(2 * block.size >= each.size for each in clean)
        return block.header.matches > 0 and block in clean, is_large, factor * block.weight

    return max(found, key=merit).separator if found else SPACES


def _common_shapes(shapes: Sequence[Shape]) -> list[Shape]:
    """Of those that hold their values in the same places, the commonest stands for all."""
    counts: Counter[tuple[int, ...]] = Counter()
    examples: dict[tuple[int, ...], Shape] = {}
    for shape, count in Counter(shapes).most_common(1000):
        if places := tuple(value_places(shape)):
            counts[places] += count * len(places)
            examples.setdefault(places, shape)
    return [examples[places] for places, _ in counts.most_common(_MOST_SHAPES)]


def _runs(
    lines: Sequence[str], roles: list[Role], shape: Shape, separator: str
) -> Iterator[tuple[int, int]]:
    """Where each block's rows begin and end."""
    first, end, head = None, 0, set()
    for run in runs_of(roles, ROWS):
        if first is not None:
            # Labelled lines, a break, and then more rows with no labels: those were settings.
            is_unlabelled = shape[0] in WORDS and Role.DATA not in roles[run.start : run.stop]
            are_settings = is_unlabelled and len(run) > min(end - first, _MOST_LOOSE_ROWS)
            if are_settings or _divides(range(end, run.start), lines, roles, head, separator):
                yield first, end
                first = None
        if first is None:
            first, head = run.start, set(lines[end : run.start])
        end = run.stop
    if first is not None:
        yield first, end


def _end_of_rows(roles: list[Role], end: int, options: ReadOptions) -> int:
    """Short rows right below belong to a block. In doubt, a prediction is better than none."""
    for at in range(end, len(roles)):
        if roles[at] in (Role.MISFIT, Role.LABEL_ONLY):
            end = at + 1
        elif roles[at] != Role.COMMENT:
            break
    if not options.keeps_empty_rows:
        return end
    while roles[end : end + 1] == [Role.LABELLED]:
        end += 1
    # One last row of empty cells may be a missing value. More are a spreadsheet's padding.
    is_last = roles[end : end + 1] == [Role.EMPTY_CELLS] and set(roles[end + 1 :]) <= {Role.BLANK}
    return end + 1 if is_last else end


def _divides(
    between: range, lines: Sequence[str], roles: list[Role], head: set[str], separator: str
) -> bool:
    """New names begin another table. So do any two of a blank line, a heading and the old names."""
    texts = [at for at in between if roles[at] in TEXTS]
    new = [at for at in texts if lines[at] not in head]
    for at in new:
        cells = split(lines[at], separator)
        if (roles[at] == Role.NAMES and len(set(cells)) > 1) or Kind.SUMMARY in map(kind_of, cells):
            return True
    is_blank = any(roles[at] in BLANKS for at in between)
    return sum([is_blank, bool(new), len(new) < len(texts)]) > 1


def _stretched(blocks: Sequence[Block], roles: list[Role], low: int) -> Block:
    """The best block over all the lines that the user named, less the heads of its repetitions."""
    best, start = blocks[0], low
    if best.header.lines:
        alike = sorted((b.start, b.end) for b in blocks if b.header.names == best.header.names)
        for (_, end), (following, _) in pairwise(alike):
            roles[end:following] = [Role.COMMENT] * (following - end)
        start = alike[0][0]
    roles = [Role.DATA if role == Role.SUMMARY else role for role in roles[start:]]
    return replace(best, start=start, roles=roles)
