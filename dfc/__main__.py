"""`python -m dfc` is the `dfc` command."""

from dfc.cli import main

if __name__ == "__main__":
    main()
