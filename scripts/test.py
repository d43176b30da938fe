"""Set up .venv and run pytest, with any arguments given here."""

from environment import install, test

test(install("test"))
