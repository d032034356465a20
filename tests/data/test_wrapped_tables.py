"""Random tables in random preambles and trailers: each is read exactly or refused."""

import random

import pytest
from tables import read, rows_of, workbook_of

from paratope import InputError

WORDS = ["Gain", "Operator", "Rate", "sample", "Offset", "Mode", "auto", "Range", "done", "Kim"]
NAMES = ["time", "load", "Temp", "CH1", "CH2", "flow", "x", "y", "p_in", "Area", "t", "V"]
UNITS = ["s", "V", "(mm)", "[kPa]", "°C", "m/s", "%", "mA", "psig", "scfm", "cfu/mL", "Kelvin"]
RARER_HEADS = ["marked", "split", "doses", "vectors"]


def wrapped(seed):
    """The file, the names (x0, x1, ... if it has none), and the rows."""
    draw = random.Random(seed)
    width, separator = draw.randint(2, 6), draw.choice([",", ";", "\t", "  ", None])
    style = draw.choice([".3f", ".4e", ".0f", ".5g"])
    mark = draw.choice(".,") if separator in (";", "\t") and style != ".3f" else "."

    def numbers(count):
        return [format(draw.uniform(-50, 90), style).replace(".", mark) for _ in range(count)]

    def small_table():
        count = draw.choice([n for n in range(2, 8) if n != width] + [width] * 2)
        names = [f"{draw.choice(WORDS)}_{n}" for n in range(count)]
        return [names, *(numbers(count) for _ in range(draw.randint(1, 2)))]

    def clutter():
        pieces = [
            lambda: [[" ".join(draw.sample(WORDS, draw.randint(1, 6)))]],
            lambda: [["# " + " ".join(draw.sample(WORDS, 3) + numbers(draw.randint(0, 2)))]],
            lambda: [[draw.choice(WORDS), *numbers(1)] for _ in range(draw.randint(1, 8))],
            lambda: [[draw.choice(WORDS) + ":", draw.choice(WORDS)]],
            lambda: [[word, *numbers(width - 1)] for word in draw.sample(WORDS, 3)],
            lambda: [["Date", "2024-03-05"], ["Time", "10:15:00"]],
            lambda: [["-" * 20]],
            lambda: [[]],
            lambda: [["@", f"s{n}", "legend", f'"{draw.choice(NAMES)}"'] for n in range(width - 1)],
            lambda: [[f"Sig{n + 1}", name] for n, name in enumerate(draw.sample(NAMES, width))],
            lambda: [["Size", *numbers(1), "mg"], ["Limits", *numbers(width - 1)]],
            lambda: [[draw.choice(WORDS), " =", draw.choice(WORDS)]],
            lambda: [[], *small_table(), [], ["Notes"]],
        ]
        return [line for _ in range(draw.randint(0, 5)) for line in draw.choice(pieces)()]

    cells = [numbers(width) for _ in range(draw.randint(4, 40))]
    names = draw.sample(NAMES, width)
    head = [names]
    kind = draw.choice(["plain"] * 6 + ["units"] * 3 + ["none"] * 3 + RARER_HEADS)
    if kind == "units":
        head.append(draw.choices(UNITS, k=width))
    elif kind == "none":
        settings = [["Operator", "Kim"], ["Mode", "auto"], ["StartOfData"]]
        head = draw.choice([[["Begin"], ["Data"]], settings])
        head += [["@", *names]] * (draw.random() < 0.3)
        names = [f"x{at}" for at in range(width)]
    elif kind == "marked":
        head = [["Notes"], ["Data"], ["#", *names]]
    elif kind == "split" and width > 2:
        lower = ["Weight", *["Temperature"] * (width - 1)]
        head, names = [names, lower], [*map("{} {}".format, names, lower)]
    elif kind == "doses" and width > 2 and separator != "  ":
        head += [[""] * width, ["", *numbers(width - 1)]]
    written = cells
    if kind == "vectors" and width > 2 and separator and mark == ".":
        written = [
            [first, f"({second}", *rest[:-1], f"{rest[-1]})"] for first, second, *rest in cells
        ]
    body = [line for row in written for line in [row, []][: 1 + (draw.random() < 0.03)]]
    top = [*clutter(), *head]
    lines = [*top, *body, *clutter()]
    rows = [[float(cell.replace(",", ".")) for cell in row] for row in cells]
    if separator is None:
        return workbook_of({"Sheet": lines}), names, rows
    padded = max(map(len, lines)) * (separator != "  " and draw.random() < 0.3)
    text = "".join(separator.join(line + [""] * (padded - len(line))) + "\n" for line in lines)
    return text, names, rows


def outcome(seed):
    content, names, rows = wrapped(seed)
    try:
        data, _ = read(content)
    except InputError as error:
        return "refused" if " --" in str(error) else "refused with no flag"
    is_exact = rows_of(data) == rows and names == [*data.names, data.target_name]
    return "read" if is_exact else "misread"


@pytest.mark.parametrize("first", [0, 12000, 21600])
def test_each_is_read_exactly_or_refused_with_a_flag(first):
    outcomes = {seed: outcome(seed) for seed in range(first, first + 200)}
    assert {seed: o for seed, o in outcomes.items() if o not in ("read", "refused")} == {}
    assert [*outcomes.values()].count("read") >= 180
