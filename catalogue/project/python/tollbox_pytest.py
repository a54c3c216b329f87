"""A pytest plugin that asks for JUnit XML, and leaves an empty report behind unless every collected test has run."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import pytest

STEM = f"/tmp/.tollbox/reports/{os.getpid()}"
ended: list[str] = []
# A pytest that the tests themselves start is no part of the report.
os.environ.pop("PYTEST_PLUGINS", None)
# pytest-xdist's workers report through their controller.
REPORTS = "PYTEST_XDIST_WORKER" not in os.environ and not {"--version", "-V", "--help", "-h"}.intersection(sys.argv)
if REPORTS:
    Path(f"{STEM}.xml").touch()
    Path(f"{STEM}-unfinished.xml").touch()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if not getattr(config.option, "xmlpath", None):
        config.option.xmlpath = f"{STEM}.xml"


def pytest_runtest_logfinish(nodeid: str) -> None:
    ended.append(nodeid)


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    asked = Path(session.config.invocation_params.dir, session.config.option.xmlpath)
    if REPORTS and asked.is_file():
        Path(f"{STEM}.xml").write_bytes(asked.read_bytes())
    if len(ended) >= session.testscollected or session.config.option.collectonly:
        Path(f"{STEM}-unfinished.xml").unlink(missing_ok=True)
