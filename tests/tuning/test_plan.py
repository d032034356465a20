import sys

import pytest

from paratope import InputError
from paratope.tracking.space import TunedVariable
from paratope.tuning.plan import make_plan, read_assignments

CONFIG = f"""
# 20 °C
command = ['{sys.executable}', "{{gain}}", "{{n}}", "{{mode}}", 7]
Max-Step = 2
timeout = 5

[variables]
gain = [0.1, 10, "log"]
n = [1, 8, "int"]
mode = 3
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_flags_override_the_file(tmp_path, encoding):
    config = tmp_path / "tune.toml"
    config.write_text(CONFIG, encoding=encoding, newline="\r\n")
    plan = make_plan(
        config, {"timeout": 9, "variables": read_assignments("--var", ["n = -2:4:INT"])}
    )
    assert (plan.timeout, plan.max_step, plan.command[-1]) == (9, 2, "7")
    assert plan.tracker().variables == {
        "gain": TunedVariable(0.1, 10, log=True),
        "n": TunedVariable(-2, 4, integer=True),
        "mode": TunedVariable(3, 3, integer=True),
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("timeout = 5", "time_out = 5", "Did you mean 'timeout'"),
        ("timeout = 5", "timeout = -1", "timeout cannot be -1"),
        ("timeout = 5", "timeout = 0,5", "not valid TOML.*line 5"),
        ("timeout = 5", "pattern = 'loss'", "needs one group"),
        ("timeout = 5", "pattern = '('", "not a regular expression"),
        ("command = [", "command = 'a | b' # ", "must be a list"),
        ("mode = 3", "mode = 3\njobs = 2", "move it above"),
        ('"{n}"', '"{N}"', "never uses 'n'"),
        ("mode = 3", "'=1+1' = 3", "cannot name a variable"),
        ("[1, 8,", "[8, 1,", "above its upper"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, old, new, message):
    config = tmp_path / "tune.toml"
    config.write_text(CONFIG.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        make_plan(config, {})


@pytest.mark.parametrize(
    ("texts", "message"),
    [(["gain"], "needs a name"), (["gain=0,5:1"], "cannot take '0,5'"), (["a=1", "a=2"], "twice")],
)
def test_a_mistake_in_a_flag_is_named(texts, message):
    with pytest.raises(InputError, match=message):
        read_assignments("--var", texts)


def test_texts_between_commas_are_a_choice_and_a_start_keeps_its_spelling():
    flags = {
        "command": [sys.executable, "{mode}", "{gain}"],
        "variables": read_assignments("--var", ["mode=PI, 3,int", "gain=0:10"]),
        "start": read_assignments("--start", ["mode=3", "gain=3"], is_raw=True),
    }
    plan = make_plan(None, flags)
    assert plan.choices == {"mode": ("PI", "3", "int")}
    assert plan.tracker().ask().params == {"mode": "3", "gain": 3.0}
    for texts in ("a,", "a;=1,b", "a\nb,c"):
        flags["variables"] |= read_assignments("--var", [f"mode=3,{texts}"])
        with pytest.raises(InputError, match="cannot have the choice"):
            make_plan(None, flags)


@pytest.mark.parametrize("text", ["gain=0,5", "gain=1,5e-3:2:log", "gain=pi"])
def test_a_mistyped_range_is_no_choice(text):
    with pytest.raises(InputError, match="cannot take"):
        read_assignments("--var", [text])
