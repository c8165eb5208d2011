"""`python -m glmlr` is the `glmlr` command."""

from glmlr.cli import main

if __name__ == "__main__":
    main()
