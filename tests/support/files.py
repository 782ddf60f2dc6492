"""Input and output files for tests."""

import nbformat


def write_notebook(path, parameters, *cells):
    """Write a notebook with a parameters cell and further code cells, and return its path."""
    parameters_cell = nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})
    notebook = nbformat.v4.new_notebook(cells=[parameters_cell, *map(nbformat.v4.new_code_cell, cells)])
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)
    return path


def read_directory(directory):
    """Return the bytes of every complete file under `directory`, by relative path."""
    return {
        str(file.relative_to(directory)): file.read_bytes()
        for file in directory.rglob("*")
        if file.is_file() and not file.name.startswith(".partial-")
    }
