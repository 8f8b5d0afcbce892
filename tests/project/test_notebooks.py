import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.cases import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_notebook_is_saved_with_pictures_and_still_runs(path):
    notebook = nbformat.read(path, as_version=4)
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ()))
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    assert all(cell.outputs for cell in notebook.cells if cell.cell_type == "code")
