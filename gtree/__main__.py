"""``python -m gtree`` is the ``gtree`` command."""

from gtree.cli import main

main()
