import json

import pytest

import benchmarks
from benchmarks.__main__ import main

MODULE = "from benchmarks.frame import Ratio\ndef measure():\n    yield Ratio('speed', 3, 2, 's', {})\n"


@pytest.fixture
def bench(tmp_path, monkeypatch):
    for name, target in (("within", "at_most=2"), ("above", "at_most=1.2"), ("below", "at_least=2")):
        (tmp_path / f"{name}.py").write_text(MODULE.format(target))
    monkeypatch.setattr(benchmarks, "__path__", [str(tmp_path)])
    return lambda *names: main([*names, "--into", str(tmp_path / "out")])


def test_a_missed_target_fails_the_run(bench, capsys):
    assert bench() == 1
    assert capsys.readouterr().out.endswith("1 of 3 targets met\n")


def test_one_benchmark_runs_alone_and_keeps_its_figures(bench, tmp_path):
    assert bench("within") == 0
    (saved,) = (tmp_path / "out").iterdir()
    assert json.loads(saved.read_text())["ratios"][0]["value"] == 1.5


def test_an_unknown_name_lists_the_known_ones(bench, capsys):
    with pytest.raises(SystemExit):
        bench("missing")
    assert "above, below, within" in capsys.readouterr().err


def test_a_benchmark_that_breaks_counts_as_missed_and_stops_no_other(bench, tmp_path, capsys):
    (tmp_path / "broken.py").write_text("def measure():\n    return 1 / 0\n")
    assert bench("broken", "within") == 1
    assert capsys.readouterr().out.endswith("broken\n1 of 2 targets met\n")
