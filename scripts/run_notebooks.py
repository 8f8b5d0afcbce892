"""Run the notebooks and save them with still pictures, which GitHub can show. Needs kaleido and a Chromium."""

import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

os.environ["PLOTLY_RENDERER"] = "png"
for path in sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb")):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": path.parent}}).execute()
    nbformat.write(notebook, path)
