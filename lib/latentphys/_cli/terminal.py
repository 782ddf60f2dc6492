"""Messages, and a status line that is redrawn in a terminal."""

import shutil
import sys
from pathlib import Path
from typing import TextIO

CLEAR_LINE = "\r\x1b[K"


def print_message(message: str, stream: TextIO) -> None:
    """Print `message` in one write, in place of the status line."""
    if sys.stderr.isatty():
        print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
    print(f"{message}\n", end="", file=stream, flush=True)


def print_status(status: str) -> None:
    """Redraw the status line in a terminal. Elsewhere, print it as a line of the log."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"{CLEAR_LINE}{status[:width]}", end="", file=sys.stderr, flush=True)
    elif status:
        print_message(status, sys.stderr)


def format_path(path: Path) -> str:
    """Return `path` relative to the working directory if it is inside it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
