"""Runs a project's tests in a pytest that is already loaded. Any other command goes to the shell."""

from __future__ import annotations

import atexit
import os
import re
import shlex
import sys
from importlib import import_module

import pytest
from _pytest.config import default_plugins

import process

# These are all that a shell would do nothing with but split and unquote.
PLAIN_PYTEST = re.compile(r"""\s*(?:python3? +-m +)?pytest((?: [\w ./:=,'"-]*)?)\s*""")


def main() -> None:
    for name in default_plugins:
        import_module(f"_pytest.{name}")
    # A worker of multiprocessing imports the main module again, unless that is a package's own.
    sys.modules["__main__"] = import_module("pytest.__main__")
    needed = set(sys.modules)
    process.start(plain=False)
    folder, command = [*sys.argv[1:], "pytest"][:2]
    plain = PLAIN_PYTEST.fullmatch(command)
    if not plain or command.count("'") % 2 or command.count('"') % 2:
        os.execv("/bin/sh", ["sh", "/opt/tollbox/project/run.sh", folder, command])

    os.chdir(f"./{folder}")
    os.makedirs("/tmp/.tollbox/reports", exist_ok=True)
    paths = [os.getcwd(), os.path.abspath("src")]
    sys.path[:0] = paths
    sys.path.append("/opt/tollbox/project/python")
    os.environ["PYTHONPATH"] = os.pathsep.join([*paths, *filter(None, [os.environ.get("PYTHONPATH")])])
    # The project's own heapq.py must win, as it would if the template had not loaded one.
    for name in {name.partition(".")[0] for name in os.listdir()} - needed:
        sys.modules.pop(name, None)
    sys.argv = ["pytest", *shlex.split(plain[1])]
    status = pytest.main(["-p", "tollbox_pytest", *sys.argv[1:]])
    atexit._run_exitfuncs()
    process.flush_and_exit(status)


main()
