"""What each command hands to the reader."""

import math

import pytest
from commands import paratope


def test_each_command_takes_an_encoding(tmp_path):
    path, model, flag = tmp_path / "log.csv", tmp_path / "m.json", ("--encoding", "cp1250")
    rows = "".join(f"{n / 4},{3 * math.exp(-n / 8)}\n" for n in range(12))
    path.write_text("čas,dĺžka\n" + rows, "cp1250")
    for command in (
        ("fit", path, "--formula", "dĺžka = a*čas", "--save", model),
        ("predict", model, path),
        ("watch", path, "--target", "dĺžka"),
        ("dynamics", path, "--time", "čas", "--equation", "dĺžka' = -k*dĺžka"),
    ):
        done = paratope(*command, *flag)
        assert done.status == 0, done.err
    assert "--encoding takes" in paratope("fit", path, "--encoding", "base64").err


def test_a_formula_s_target_points_to_the_names_over_unknown_units():
    text = "load,wear\nzork,blip\n" + "".join(f"{n},{2 * n}\n" for n in range(9))
    done = paratope("fit", "-", "--formula", "wear = a*load", "--json", stdin=text.encode())
    assert done.json["constants"] == pytest.approx({"a": 2})
