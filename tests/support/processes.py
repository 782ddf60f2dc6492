"""Subprocesses for tests."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
COMMAND_TIMEOUT_SECONDS = 1200
POLL_INTERVAL_SECONDS = 0.1


def build_environment(**variables):
    """Return this process's environment with this Python's virtual environment activated."""
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": search_path, "VIRTUAL_ENV": sys.prefix} | variables


def run_command(*arguments, cwd=None, **variables):
    """Run a command with extra environment variables. Its `stdout` includes its standard error."""
    return subprocess.run(
        arguments,
        cwd=cwd,
        env=build_environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=COMMAND_TIMEOUT_SECONDS,
    )


def wait_until(condition, timeout_seconds=120):
    """Poll `condition` and return its first true value, or its last value after the timeout."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL_SECONDS)
    return value


def has_exited(process):
    """Return whether a psutil process has ended, whether or not its parent has collected it."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
