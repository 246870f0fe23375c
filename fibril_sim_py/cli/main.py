"""Starts `fibril-sim`. It imports little, so that it handles Ctrl-C as early as possible."""

from .signals import exit_after


def _run() -> None:
    from .app import app

    app(prog_name="fibril-sim")


def main() -> None:
    exit_after(_run)


if __name__ == "__main__":
    main()
