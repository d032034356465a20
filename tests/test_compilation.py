"""The disk cache of compiled kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import paratope

KERNEL = "from paratope.kernel import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
REPORT = "from paratope.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    package = tmp_path / "paratope"
    package.mkdir()
    for name in ("__init__.py", "kernel.py", "compilation.py"):
        shutil.copy(Path(paratope.__file__).with_name(name), package)
    (package / "outer.py").write_text(
        KERNEL.format("from paratope.inner import inner", "outer", "inner()")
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
