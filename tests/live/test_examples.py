import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
LAST_LINES = {
    "own_policy.py": "Backoff    power",
    "compiled_policy.py": "compiled=True",
    "gymnasium_agent.py": "agent      power",
    "controller.py": "an event from the past is refused as LATE",
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example_runs(name, capsys):
    if "gymnasium" in name:
        pytest.importorskip("gymnasium")
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert capsys.readouterr().out.splitlines()[-1].startswith(LAST_LINES[name])
