"""Run the command line as `python -m roboproctor`."""

from roboproctor.cli import main

main()
