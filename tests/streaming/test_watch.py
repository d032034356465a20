"""`paratope watch`, and the reading of rows as they arrive."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import PROGRAM, paratope

from paratope import load
from paratope.data.live import open_feed
from paratope.data.options import ReadOptions
from paratope.data.rows import Wanted

PIPE = Path(__file__).parents[2] / "examples" / "pipe.csv"
LINES = PIPE.read_text().splitlines(keepends=True)
QUICK = ("--effort", 0.03)


def read(path, **wanted):
    with open_feed(str(path), Wanted(**wanted)) as feed:
        return (
            feed.chosen.names,
            feed.chosen.target_name,
            np.array([row.values for row in feed.rows]),
        )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    picture = tmp_path_factory.mktemp("watch") / "timeline.png"
    done = paratope("watch", PIPE, *QUICK, "--json", "--plot", picture)
    assert done.status == 0, done.err
    assert picture.read_bytes().startswith(b"\x89PNG")
    return done


def test_the_events_of_the_example(whole):
    events = [json.loads(line) for line in whole.out.splitlines()]
    laws = [event for event in events if event["kind"] != "constants drifted"]
    assert [event["kind"] for event in laws] == ["new law", "new law", "law recalled"]
    assert [event["since"] for event in laws] == pytest.approx([1, 601, 1001], abs=2)
    assert laws[0]["before"] is None and laws[1]["after"].endswith("flow/sqrt(density)")
    assert len(events) > len(laws)
    assert "1,500 rows (4 with a gap)" in whole.err
    assert "999 in 'loss'" in whole.err


def test_a_resumed_run_learns_each_row_once(whole, tmp_path):
    log, flags = tmp_path / "log.csv", (*QUICK, "--json", "--checkpoint", tmp_path / "state.json")
    log.write_text("".join(LINES[:650]))
    first = paratope("watch", log, *flags)
    assert "Add --resume" in paratope("watch", log, *flags).err
    log.write_text("".join(LINES[:300] + LINES[301:650]))
    assert "After 649 rows" in paratope("watch", log, *flags, "--resume").err
    log.write_text("".join(LINES[:900]))
    grown = paratope("watch", log, *flags, "--resume")
    rest = "".join(LINES[:1] + LINES[900:]).encode()
    last = paratope("watch", "-", *flags, "--resume", stdin=rest)
    assert first.out + grown.out + last.out == whole.out


def test_events_come_while_the_pipe_is_open_and_a_kill_loses_nothing(tmp_path):
    command = [PROGRAM, "watch", "-", "--effort", "0.03", "--checkpoint", tmp_path / "state.json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            process.stdin.write("".join(LINES[:450]))
            process.stdin.flush()
            event = process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert event == f"{load(tmp_path / 'state.json').events_[0]}\n"


def test_following_a_file_waits_for_the_end_of_a_line(tmp_path, monkeypatch):
    (log := tmp_path / "log.csv").write_text("".join(LINES[:40]) + "1.5,1.")

    def append(_):
        with log.open("a") as file:
            file.write("25,20,7\n")

    monkeypatch.setattr("time.sleep", append)
    with open_feed(str(log), Wanted(), follow=True) as feed:
        assert [next(feed.rows) for _ in range(40)][-1].values == [1.5, 1.25, 20, 7]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_german_export_reads_as_the_clean_file(tmp_path, encoding):
    text = "Prüfstand 4\n\n" + "".join(LINES).replace(",", ";").replace(".", ",")
    (path := tmp_path / "log.csv").write_text(text, encoding, newline="\r\n")
    np.testing.assert_equal(read(path), read(PIPE))
    written = np.genfromtxt(PIPE, delimiter=",", skip_header=1)
    np.testing.assert_equal(read(path, options=ReadOptions(missing=["none"]))[2], written)


def test_dates_are_days_if_asked_for_and_a_broken_row_is_a_gap(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "when,x,y\n2024-01-01,1,2\n2024-01-03,2,oops\n2024-01-04,3,4,5\n2024-01-05,4,8\n"
    )
    assert read(path)[:2] == (("x",), "y")
    expected = [[0, 2], [2, np.nan], [np.nan, np.nan], [4, 8]]
    np.testing.assert_equal(read(path, inputs=["When"])[2], expected)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([PIPE, "--target", "los"], "Did you mean 'loss'"),
        (["nowhere.csv"], "Cannot read"),
        (["-"], "No row of numbers"),
        ([PIPE, "--resume"], "--checkpoint"),
        ([PIPE, "--resume", "--checkpoint", PIPE], "would overwrite"),
        ([PIPE, "--plot", "timeline.txt"], ".png"),
        ([PIPE, "--effort", "0"], "positive"),
        ([PIPE, "--interval", "90"], "between 0 and 1"),
        ([PIPE, "--max-size", "90"], "at most 50"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    done = paratope("watch", *arguments)
    assert (done.status, done.out) == (2, "") and cause in done.err


def test_one_date_settles_the_order_of_day_and_month_for_all(tmp_path):
    (path := tmp_path / "log.csv").write_text("day,y\n01/02/2024,1\n02/02/2024,2\n13/02/2024,3\n")
    assert read(path, inputs=["day"])[2][:, 0].tolist() == [0, 1, 12]


@pytest.mark.parametrize(
    "labels, kept", [(["a", "b", "Total", "Mean"], 2), (["a", "sum", "b", "sum"], 4)]
)
def test_only_last_rows_are_summaries(tmp_path, labels, kept):
    lines = [f"{label},{at},{2 * at}\n" for at, label in enumerate(labels)]
    (path := tmp_path / "log.csv").write_text("id,x,y\n" + "".join(lines))
    assert read(path)[2].tolist() == [[at, 2 * at] for at in range(kept)]


def test_a_column_that_fills_only_later_is_watched(tmp_path):
    (path := tmp_path / "log.csv").write_text("late,x,y,\n" + ",1,2,\n" * 600 + "3,4,5,\n")
    names, target, rows = read(path)
    assert (names, target, rows[-1].tolist()) == (("late", "x"), "y", [3, 4, 5])


def test_a_workbook_is_known_by_its_content(tmp_path):
    pd.DataFrame({"x": [1, 2], "y": [3, 4]}).to_excel(path := tmp_path / "log.xlsx", index=False)
    assert read(path.rename(tmp_path / "export"))[2].tolist() == [[1, 3], [2, 4]]


def test_rows_without_a_target_are_predicted_on_request(tmp_path):
    a = np.random.default_rng(0).uniform(1, 4, 300)
    table = pd.DataFrame({"a": a, "y": 3 * a**2 + np.random.default_rng(1).normal(0, 0.1, 300)})
    table.loc[[0, *range(250, 300)], "y"] = table.loc[299, "a"] = np.nan
    table.assign(when=range(300)).to_csv(log := tmp_path / "log.csv", index=False)
    command = "watch", log, "--target", "y", "--inputs", "a", *QUICK
    lines = map(json.loads, paratope(*command, "--predict", "--json").out.splitlines())
    first, *middle, last = (line for line in lines if line["kind"] == "prediction")
    assert (first["row"], first["value"], last["row"]) == (1, None, 300)
    assert "needs 'a'" in last["caveat"] and last["high"] - last["low"] > 20
    found = pd.DataFrame(middle)
    assert found.value.tolist() == pytest.approx(3 * a[250:299] ** 2, abs=0.05)
    assert (found.high - found.low).median() == pytest.approx(2 * 1.645 * 0.1, rel=0.25)
    assert f"row 251: y = {3 * a[250] ** 2:.0f}"[:13] in paratope(*command, "--interval", 0.5).out
