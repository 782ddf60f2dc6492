"""The entry point of the command `latentphys` and of `python -m latentphys`."""

from latentphys._cli.command import main

__all__ = ["main"]

if __name__ == "__main__":
    raise SystemExit(main())
