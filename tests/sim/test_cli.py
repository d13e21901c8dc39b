import json

from common.cli import run
from sim.cli import app


def test_the_example_flies(capsys):
    assert run(app, ["fly", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["complete"]
