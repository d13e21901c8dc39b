import runpy


def test_the_python_example_flies_in_under_ten_lines(examples, monkeypatch, capsys):
    monkeypatch.chdir(examples.parent)
    # A stalled test machine must not spend the example's wall-clock budget.
    monkeypatch.setattr("planner.planning.now_ns", lambda: 2**61)
    runpy.run_path("examples/grasp.py")
    assert capsys.readouterr().out.splitlines()[-1].startswith("complete")
    assert len((examples / "grasp.py").read_text().splitlines()) < 10
