import shutil

import pytest
from saved_answers import FOLDERS

from paratope import load


@pytest.fixture
def in_a_copy(version, tmp_path, monkeypatch):
    """Of the files that a release saved, which never change."""
    monkeypatch.chdir(shutil.copytree(FOLDERS[version], tmp_path / "copy"))


@pytest.fixture(params=["as it is", "saved again"])
def opened(request):
    def open_file(name):
        if request.param == "saved again":
            load(f"{name}.json").save(f"{name}.json")
        return load(f"{name}.json")

    return open_file
