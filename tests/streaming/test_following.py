"""A log that is rotated, rewritten, cut or half written has each of its rows learned once."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from commands import paratope

from paratope import load
from paratope.data.live import Row
from paratope.streaming import searches, source
from paratope.streaming.source import Source

LOG, HEAD = Path("log.csv"), "Rig 4\nx,z,y\n"
WATCH = "watch", LOG, "--checkpoint", "state.json", "--resume"


@pytest.fixture(autouse=True)
def without_searches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(searches, "searched", lambda *_: [])


def rows(start, stop):
    return "".join(f"{n % 7}.50,{n % 5},{1000 + n}\n" for n in range(start, stop))


def learned():
    window = load("state.json").stream_.window
    return (window.target[: window.count] - 1000).tolist()


def write(text):
    return lambda: LOG.write_text(text)


def append(text, path=LOG):
    def step():
        with Path(path).open("a") as file:
            file.write(text)

    return step


def rotate(text):
    return lambda: (LOG.rename("old.csv"), LOG.write_text(text))


def resave():
    table = pd.read_csv(LOG, header=1)
    LOG.write_text(table.to_csv(index=False, sep="\t") + rows(50, 90).replace(",", "\t"))


# Each starts from the rows 0 to 49, and brings those up to 89.
HISTORIES = {
    "grown by half a line": [append(rows(50, 90)[:8]), append(rows(50, 90)[8:])],
    "rotated": [rotate(HEAD + rows(50, 90))],
    "rotated after a few rows": [rotate(HEAD + rows(50, 53)), rotate(HEAD + rows(53, 90))],
    "written anew at the same length": [write(HEAD + rows(50, 90) + "#" * 119 + "\n")],
    "written anew with its old rows": [write(HEAD + rows(0, 20)), append(rows(20, 90))],
    "cut at the top": [write(HEAD + rows(30, 70)), write(HEAD + rows(69, 90))],
    "cut at the end": [write(HEAD + rows(0, 20) + rows(50, 90))],
    "with rows deleted": [write(HEAD + rows(0, 10) + rows(30, 90))],
    "emptied, without new names": [write(""), append(rows(50, 90))],
    "in another spelling": [resave],
}
ONLY_WHILE_FOLLOWED = {
    "rotated before its logger knows": [
        rotate(""),
        append(rows(50, 55), "old.csv"),
        append(HEAD + rows(55, 90)),
    ],
    "emptied twice": [write("x,"), write(HEAD), write(HEAD + rows(50, 90))],
    "emptied under its logger": [write("\0" * 600 + rows(50, 90))],
    "removed for a while": [LOG.unlink, write(HEAD + rows(50, 90))],
    "ended before its layout is sure": [append(rows(50, 85)), rotate(HEAD + rows(85, 90))],
}


@pytest.mark.parametrize("name", HISTORIES | ONLY_WHILE_FOLLOWED)
def test_following(name, monkeypatch):
    LOG.write_text(HEAD + rows(0, 50))
    steps = list((HISTORIES | ONLY_WHILE_FOLLOWED)[name])

    def sleep(_):
        if not steps:
            raise KeyboardInterrupt
        steps.pop(0)()

    monkeypatch.setattr("paratope.data.growing.time", SimpleNamespace(sleep=sleep))
    done = paratope(*WATCH, "--follow")
    assert done.status == 0, done.err
    assert learned() == [*range(90)]


@pytest.mark.parametrize("name", HISTORIES)
def test_resuming(name):
    for step in [write(HEAD + rows(0, 50)), *HISTORIES[name], lambda: None]:
        step()
        done = paratope(*WATCH)
    assert done.status == 0, done.err
    assert learned() == [*range(90)]


def test_other_inputs_learn_no_row_again():
    LOG.write_text(HEAD + rows(0, 40))
    paratope(*WATCH)
    assert paratope(*WATCH, "--inputs", "x").out.startswith("After 40 rows")


def test_a_log_with_other_names_is_not_read_under_the_old_ones():
    LOG.write_text(HEAD + rows(0, 40))
    paratope(*WATCH)
    LOG.write_text("p,q,r\n" + rows(40, 80))
    assert paratope(*WATCH).status == 2 and learned() == [*range(40)]


def test_a_last_line_needs_no_end_if_no_run_will_follow():
    LOG.write_text(HEAD + rows(0, 40).strip())
    assert paratope("watch", LOG).out.startswith("After 40 rows")
    assert "has no end yet" in paratope(*WATCH).err


def new_keys(logs):
    known, found = Source("y"), []
    for log in logs:
        for placed in known.unseen(Row([float(key)], key) for key in log):
            known.count(placed)
            found.append(placed.row.key)
    return found


def test_a_log_longer_than_the_record_is_known_again(monkeypatch):
    monkeypatch.setattr(source, "MAX_KEYS", 64)
    assert new_keys([range(500), range(700), range(700), range(680, 720)]) == [*range(720)]


@pytest.mark.parametrize("values", [2, 5, 50])
def test_rows_that_repeat_by_nature_are_not_taken_for_old_ones(values):
    draws = np.random.default_rng(values).integers(values, size=(8, 200)).tolist()
    logs = [[0] * 10 + each for each in draws]
    assert (
        new_keys(part for log in logs for part in (log[:100], log, log)) == np.ravel(logs).tolist()
    )
