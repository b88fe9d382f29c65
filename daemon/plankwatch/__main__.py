"""`python -m plankwatch`."""

from plankwatch.cli import main

main()
