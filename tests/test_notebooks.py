import json
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@every_notebook
def test_outputs_are_not_committed(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"])


@pytest.mark.slow
@every_notebook
def test_notebook_runs_and_shows_its_figures(path, request, monkeypatch, tmp_path):
    import nbclient
    import nbformat

    if b"GCCM_XR_DATA" in path.read_bytes():
        monkeypatch.setenv("GCCM_XR_DATA", str(request.getfixturevalue("data_dir").resolve()))
    notebook = nbclient.execute(nbformat.read(path, 4), cwd=tmp_path, timeout=900)
    plots = [cell for cell in notebook.cells if cell.cell_type == "code" and ".plot" in cell.source]
    shown = [cell for cell in plots if "path=" not in cell.source]
    assert shown
    for cell in shown:
        assert any("holoviews_exec" in kind for out in cell.outputs for kind in out.get("data", {}))
