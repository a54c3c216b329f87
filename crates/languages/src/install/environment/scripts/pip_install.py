"""Makes the installed libraries exactly those of wanted.txt and their dependencies, and lists them in `output`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path

from pip._vendor.packaging.requirements import InvalidRequirement, Requirement
from pip._vendor.packaging.utils import canonicalize_name


def pip(*arguments: str) -> None:
    # The operator's own settings file is already in the home folder.
    variables = {name: value for name, value in os.environ.items() if name != "PIP_CONFIG_FILE"}
    command = [sys.executable, "-I", "-m", "pip", "--no-cache-dir", "--disable-pip-version-check", *arguments]
    if subprocess.call(command, env=variables):
        sys.exit(1)


def install(lines: list[str]) -> None:
    """pip wants a hash for every line of a file or for none."""
    options = [line for line in lines if line.startswith("-") and line != "--require-hashes"]
    for is_hashed in (True, False):
        part = [line for line in lines if not line.startswith("-") and ("--hash" in line) == is_hashed]
        if part:
            Path("part.txt").write_text("\n".join(options + part), encoding="utf-8")
            pip("install", "--no-user", "--no-warn-script-location", *sys.argv[1:], "-r", "part.txt")


def needed(lines: list[str], installed: dict[str, Distribution]) -> set[str]:
    pending, seen = [(line.partition(" --")[0], "") for line in lines], set()
    while pending:
        text, extra = pending.pop()
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        name = str(canonicalize_name(requirement.name))
        if name in installed and (not requirement.marker or requirement.marker.evaluate({"extra": extra})):
            for own in {"", *requirement.extras}:
                if (name, own) not in seen:
                    seen.add((name, own))
                    pending += [(dependency, own) for dependency in installed[name].requires or []]
    return {name for name, _ in seen}


def source_url(library: Distribution) -> str | None:
    source = json.loads(library.read_text("direct_url.json") or "{}")
    control = source.get("vcs_info")
    url = f"{control['vcs']}+{source['url']}@{control['commit_id']}" if control else source.get("url")
    return f"{url}#subdirectory={source['subdirectory']}" if "subdirectory" in source else url


def main() -> None:
    lines = Path("wanted.txt").read_text(encoding="utf-8").splitlines()
    install(lines)
    installed = {str(canonicalize_name(library.metadata["Name"])): library for library in distributions()}
    urls = {
        name: source_url(it) for name, it in installed.items() if (it.read_text("INSTALLER") or "").strip() == "pip"
    }
    # A line that is only a URL does not say which library it is.
    kept = needed(lines + [name for name, url in urls.items() if url], installed)
    if unneeded := urls.keys() - kept - {"pip", "setuptools", "wheel"}:
        pip("uninstall", "--yes", *unneeded)
    locked = [
        f"{name} @ {urls[name]}" if urls[name] else f"{name}=={installed[name].version}" for name in kept & urls.keys()
    ]
    Path("output").write_text("\n".join(sorted(locked)), encoding="utf-8")


main()
