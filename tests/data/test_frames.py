"""A frame of any library keeps its names, dates and levels."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from paratope import InputError, SymbolicClassifier, SymbolicRegressor, fit_formula

FRAMES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas of objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
}
N = np.repeat(np.arange(20), 3).tolist()
A, B = np.random.default_rng(0).uniform(1, 5, (2, 60))
Y = 2 * np.array(N) + A
NEW_YEAR = dt.datetime(2024, 1, 1)
# Each gives the time at which n units have passed.
TIMES = {
    "date": lambda n: NEW_YEAR.date() + dt.timedelta(n),
    "datetime": lambda n: NEW_YEAR + dt.timedelta(n),
    "zoned": lambda n: (NEW_YEAR.replace(tzinfo=dt.UTC) + dt.timedelta(n)).astimezone(
        ZoneInfo("America/New_York")
    ),
    "duration": lambda n: dt.timedelta(seconds=n),
    "time of day": lambda n: dt.time(second=n),
    "decimal": Decimal,
}


@pytest.fixture(params=FRAMES)
def frame(request):
    return FRAMES[request.param]


def quick(kind=SymbolicRegressor):
    return kind(effort=0.002, random_state=0)


def test_columns_are_matched_by_name(frame):
    model = quick().fit(frame({"a": A, "b": B}), 2 * A / B)
    assert list(model.feature_names_in_) == ["a", "b"]
    np.testing.assert_allclose(model.predict(frame({"b": B, "a": A})), 2 * A / B)
    with pytest.raises(InputError, match="no column 'b'"):
        model.predict(frame({"z": B, "a": A}))


@pytest.mark.filterwarnings("ignore:The formula has no value")
@pytest.mark.parametrize("time", TIMES.values(), ids=TIMES)
def test_times_are_numbers_in_every_library(frame, time):
    model = fit_formula("k*t + a", frame({"t": [*map(time, N)], "a": A}), Y)
    assert model.constants["k"] == pytest.approx(2)
    for other in FRAMES.values():
        found = model.predict(other({"a": [2.0, 2.0], "t": [time(20), None]}))
        np.testing.assert_allclose(found, [42, np.nan])
    assert model.predict({"t": time(20), "a": 2.0}) == pytest.approx([42])


@pytest.mark.parametrize("kind", ["date", "duration"])
def test_a_search_takes_no_repeated_time_for_a_level(frame, kind):
    model = quick().fit(frame({"t": [*map(TIMES[kind], N)], "a": A}), Y)
    assert model.predict(frame({"t": [TIMES[kind](20)], "a": [2.0]})) == pytest.approx([42])


def test_times_of_another_kind_than_in_the_fit_are_refused(frame):
    kinds = [float, TIMES["date"], TIMES["duration"]]
    for fitted, given in [(0, 1), (0, 2), (1, 2), (2, 1)]:
        model = fit_formula("k*t", frame({"t": [*map(kinds[fitted], N)]}), Y)
        with pytest.raises(InputError, match="but held"):
            model.predict(frame({"t": [kinds[given](3)]}))


def test_days_may_be_declared_levels(frame):
    days = [*map(TIMES["date"], [0, 1] * 30)]
    model = fit_formula("k[day]*a", frame({"day": days, "a": A}), A * ([2, 3] * 30))
    assert model.level_constants.level.tolist() == ["2024-01-01", "2024-01-02"]
    assert model.predict({"day": ["2024-01-02"], "a": [2.0]}) == pytest.approx([6])


CATEGORICALS = {
    "pandas": lambda g, a: pd.DataFrame({"g": pd.Categorical(g), "a": a}),
    "polars": lambda g, a: pl.DataFrame({"g": pl.Series(g, dtype=pl.Categorical), "a": a}),
    "enum": lambda g, a: pl.DataFrame({"g": pl.Series(g, dtype=pl.Enum([*"7531"])), "a": a}),
    "arrow": lambda g, a: pa.table({"g": pa.array(g).dictionary_encode(), "a": a}),
}


@pytest.mark.filterwarnings("ignore:The formula has no value")
@pytest.mark.parametrize("table", CATEGORICALS.values(), ids=CATEGORICALS)
def test_a_categorical_has_levels_though_they_look_like_numbers(table):
    X, y = table([*"135"] * 20, A), A * ([2, 9, 4] * 20)
    assert list(quick().fit(X, y).model_.domain.categories) == ["g"]
    model = fit_formula("k[g]*a", X, y).add_levels(table(["7"] * 9, A[:9]), 5 * A[:9])
    found = model.predict(table(["3", "7", None], [2.0] * 3))
    np.testing.assert_allclose(found, [18, 10, np.nan], rtol=1e-3)


def test_a_gap_is_named(frame):
    for column in ([1, None, 3], [True, None, False], [*map(TIMES["date"], (0, 1)), None]):
        with pytest.raises(InputError, match="'a' holds NaN"):
            fit_formula("k*a", frame({"a": column}), [1, 2, 3])


def test_y_sigma_and_weights_may_be_columns(frame):
    columns = {"y": Y, "bar": B / 10, "weight": N, "kind": np.where(A > 3, "big", "small").tolist()}
    given, X = frame(columns), frame({"a": A})
    expected, found = (
        fit_formula("k*a", X, each["y"], sigma=each["bar"], sample_weight=each["weight"])
        for each in (columns, given)
    )
    assert (found.constants, found.standard_errors) == (
        expected.constants,
        expected.standard_errors,
    )
    model = quick().fit(X, frame({"y": 3 * A})["y"], given["weight"], sigma=given["bar"])
    np.testing.assert_allclose(model.predict(X), 3 * A)
    assert quick(SymbolicClassifier).fit(X, given["kind"]).score(X, columns["kind"]) > 0.9


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_target_keeps_its_names_and_is_no_time(frame):
    X = frame({"a": A})
    assert fit_formula("k*a", X, frame({"p": A})).domain.target == "p"
    assert quick().fit(X, frame({"p": A, "q": 2 * A})).model_.names == ["p", "q"]
    for kind in ("date", "duration"):
        times = frame({"t": [*map(TIMES[kind], N)]})
        for y in (times, times["t"]):
            with pytest.raises(InputError, match=f"y must hold real numbers: it holds {kind}s"):
                fit_formula("k*a", X, y)
            with pytest.raises(InputError, match=f"y must hold real numbers: it holds {kind}s"):
                quick().fit(X, y)


@pytest.mark.parametrize("series", [lambda name, v: pd.Series(v, name=name), pl.Series])
def test_a_series_is_a_column(series):
    assert repr(fit_formula("k*a", series("a", A), series("p", 2 * A))).startswith("p = ")
    assert fit_formula("k*x", series("", A), series("", 2 * A)).constants["k"] == pytest.approx(2)


def test_a_lazy_frame_is_refused_by_name():
    with pytest.raises(InputError, match="collect"):
        fit_formula("k*a", pl.LazyFrame({"a": A}), A)
    with pytest.raises(InputError, match="collect"):
        quick().fit(pl.LazyFrame({"a": A}), A)


def test_a_dask_frame_is_computed():
    X = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame({"b": B, "a": A}), 2)
    assert fit_formula("k*a", X, 2 * X.a).constants["k"] == pytest.approx(2)


def test_a_frame_with_a_name_is_no_series():
    X = pd.DataFrame({"a": A, "b": B})
    model = fit_formula("k*a/b", X, 2 * A / B)
    found = X.assign(g=["p", "q"] * 30).groupby("g")[["a", "b"]].apply(model.predict)
    np.testing.assert_allclose(found["p"], (2 * A / B)[::2])


def test_columns_of_one_name_are_refused():
    for X in (pd.DataFrame(np.c_[A, B], columns=["a", "a"]), pa.table([A, B], names=["a", "a"])):
        with pytest.raises(InputError, match="same name"):
            fit_formula("k*a", X, A)


def test_predicting_from_arrays_imports_no_library_of_frames(tmp_path):
    fit_formula("k*a", {"a": A}, A).save(tmp_path / "m.json")
    program = (
        "import sys, paratope; model = paratope.load('m.json');"
        "model.predict({'a': [2.0]}); model.predict([[2.0]]);"
        "sys.exit(bool({'narwhals', 'pandas'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
