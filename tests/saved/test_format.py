"""The envelope, its fields and its migrations."""

import json
import random

import numpy as np
import pytest

from paratope import InputError, StreamingRegressor, Tracker, fit_formula, load
from paratope.saving.fields import Array, Float, Random, Schema
from paratope.saving.format import Format

X = np.arange(1.0, 7.0)


def saved_model():
    return fit_formula("a*x + b", X, 2.5 * X + np.sin(X)), lambda model: model.predict(X).tolist()


def saved_tracker():
    tracker = Tracker([(0, 1)] * 2, seed=0)
    tracker.run(np.sum, 30)
    return tracker, Tracker.to_data


def saved_stream():
    model = StreamingRegressor(random_state=0).fit(X[:, None], 2.5 * X)
    return model, lambda model: model.predict(X[:, None]).tolist()


@pytest.mark.parametrize("make", [saved_model, saved_tracker, saved_stream])
def test_a_changed_byte_is_refused_or_changes_no_result(make, tmp_path):
    original, result_of = make()
    original.save(path := tmp_path / "saved.json")
    data, draws, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        at = draws.randrange(len(data))
        path.write_bytes(
            data[:at] + draws.choice([b"7", b"7", b"-", b"", b"\xff"]) + data[at + 1 :]
        )
        try:
            loaded = load(path)
        except InputError:
            refused += 1
        else:
            assert result_of(loaded) == result_of(original)
    assert refused > 50


class Sample(Schema):
    limit: Float
    table: Array
    draws: Random


@pytest.mark.parametrize("rows", [0, 3, 100])
@pytest.mark.parametrize("dtype", [float, np.int64, bool])
def test_fields_come_back_from_strict_json_to_the_last_bit(tmp_path, rows, dtype):
    draws, file = np.random.default_rng(0), Format("sample", Sample, is_sealed=True)
    table = (9 * draws.normal(size=(2, rows))).astype(dtype).T
    if dtype is float:
        table[:1] = np.nan, -np.inf
    file.save(path := tmp_path / "s.json", Sample(limit=np.inf, table=table, draws=draws))
    json.loads(path.read_text(), parse_constant=pytest.fail)
    again = file.load(path, lambda saved: saved)
    np.testing.assert_array_equal(again.table, table, strict=True)
    assert again.table.flags.writeable
    assert (again.limit, again.draws.random()) == (np.inf, draws.random())


def test_a_file_passes_through_every_later_migration():
    file = Format("sample", dict[str, str], [lambda old, n=n: {"a": old["a"] + n} for n in "23"])

    def opened(version, kind="sample"):
        document = {"paratope": kind, "version": version, "content": {"a": ""}}
        return file.from_document(document, "f", dict)["a"]

    assert [opened(1), opened(2), opened(3)] == ["23", "3", ""]
    for arguments, cause in [([4], "newer"), ([0], "damaged"), ([1, "model"], "holds a model")]:
        with pytest.raises(InputError, match=cause):
            opened(*arguments)
