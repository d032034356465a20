"""The disk cache of compiled kernels."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import TypingError

import paratope
from paratope.compilation import call
from paratope.cores import cores
from paratope.discovery.loop import compile_kernels
from paratope.kernel import bare_kernel
from paratope.search.breeding.library import follow_recipes
from paratope.search.breeding.operators import breed
from paratope.search.islands.compiling import compile_breeding, compile_evolution
from paratope.search.islands.island import evolve
from paratope.wording import COMPILING

KERNEL = "from paratope.kernel import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
REPORT = "from paratope.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    package = tmp_path / "paratope"
    package.mkdir()
    for name in ("__init__.py", "kernel.py", "compilation.py", "cores.py"):
        shutil.copy(Path(paratope.__file__).with_name(name), package)
    (package / "outer.py").write_text(
        KERNEL.format("from paratope.inner import inner", "outer", "inner()")
        + "def first():\n    outer()\n"
    )

    def run(value, prelude=""):
        (package / "inner.py").write_text(KERNEL.format("", "inner", value))
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output(
            [sys.executable, "-c", prelude + REPORT], env=environment, text=True
        ).split()

    return run


def test_a_caller_is_cached_until_a_callee_in_another_file_changes(run):
    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_a_damaged_or_half_written_cache_is_made_anew(run, tmp_path):
    run(1)
    for pattern, damage in [
        ("*.nbi", lambda data: b""),
        ("*.nbc", lambda data: b""),
        ("*.nbc", lambda data: data[:-900] + bytes(200) + data[-700:]),
    ]:
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert run(1) == ["1", "0"]
    room_for_the_index = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000));"
    assert [run(2, room_for_the_index), run(2), run(2)] == [["2", "0"], ["2", "0"], ["2", "1"]]


COLD = """
import sys
from paratope.cli import main
from paratope.discovery import loop

def interrupt(*_):
    raise KeyboardInterrupt

loop._PREVIEW_SECONDS = 60  # however busy the machine is
loop.compile_kernels = interrupt  # as Ctrl-C would, once the first formulas are shown
sys.argv[1:] = ["fit", sys.argv[1], "--json"]
main.main()
"""


def test_ctrl_c_during_the_first_compilation_keeps_the_best_named_law(tmp_path):
    x = np.linspace(0.5, 20, 30)
    y = 9 * x / (2 + x) + np.random.default_rng(0).normal(0, 0.03, 30)
    np.savetxt(
        table := tmp_path / "table.csv", np.c_[x, y], delimiter=",", header="s,v", comments=""
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", COLD, table]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stderr.count(COMPILING) == 1 and "v = " in done.stderr
    facts = json.loads(done.stdout)
    assert facts["stopped_by"] == "interrupt" and facts["r2"] > 0.999 and facts["law"]
    assert not [*tmp_path.rglob("*evolve*")]


def test_the_other_process_compiles_what_a_search_calls():
    compile_kernels()
    compile_breeding()
    compile_evolution()
    assert [len(each.signatures) for each in (evolve, breed, follow_recipes)] == [1, 1, 1]


def test_a_kernel_that_another_process_compiles_is_loaded_and_not_compiled(run):
    if cores() < 2:
        pytest.skip("there is no core to spare")
    prelude = "from paratope.outer import outer, first; "
    prelude += "from paratope.compilation import compiling_in_background as background; "
    assert run(1, f"{prelude}(job := background([outer], first)).__enter__(); ") == [
        "1",
        "1",
    ]


@bare_kernel
def _scale(values, factor):
    if not factor:
        raise ValueError("no factor")
    for index in range(len(values)):
        values[index] *= factor


@bare_kernel
def _scale_twice(values, factor, scale):
    for _ in range(2):
        call(scale, (values, factor))


def test_a_kernel_runs_one_that_was_compiled_apart_and_hears_its_errors():
    values, scale = np.ones(3), _scale.linked(np.zeros(1), 0.0)
    _scale_twice(values, 3.0, scale)
    assert values.tolist() == [9.0] * 3
    with pytest.raises(ValueError, match="no factor"):
        _scale_twice(values, 0.0, scale)
    with pytest.raises(TypingError):
        _scale_twice(values.astype(np.float32), 3.0, scale)
