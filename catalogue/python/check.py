"""Compiles each file, and runs none."""

import sys

for name in sys.argv[1:]:
    with open(name, "rb") as file:
        try:
            compile(file.read(), name, "exec")
        except (SyntaxError, ValueError) as error:
            sys.excepthook(type(error), error.with_traceback(None), None)
            sys.exit(1)
