"""Real servers for the Python clients."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

BINARY = os.environ.get("TOLLBOX_BIN", Path(__file__).parents[2] / "target/debug/tollbox")
# Where scripts/test installs languages and environments.
INSTALLED = Path(os.environ.get("TEST_DATA_DIR", Path(__file__).parents[2] / "target/tmp/data")).resolve()

# No client may find a real service, or a proxy to one, in the environment.
for name in list(os.environ):
    if re.match("TOLLBOX_|CDP_|E2B_|JUDGE0_|SANDBOX_FUSION_|(HTTPS?|ALL)_PROXY$", name.upper()):
        del os.environ[name]
os.environ.update(TOLLBOX_CONFIG="/dev/null", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")


@contextmanager
def serve(data_dir, *flags, shared=()):
    """Runs a server on a free port, with the `shared` folders of INSTALLED. Its `log()` is its standard error."""
    # The cache holds what is known of each toolchain, so that none is tried again.
    for name in ["cache", *shared]:
        (INSTALLED / name).mkdir(parents=True, exist_ok=True)
        (data_dir / name).symlink_to(INSTALLED / name)
    log = data_dir / "log"
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir, *flags]
    with log.open("w") as errors, subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=errors, text=True
    ) as process:
        try:
            found = re.search(r"http://[\d.:]+", process.stdout.readline())
            assert found, log.read_text()
            yield SimpleNamespace(url=found[0], data_dir=data_dir, log=log.read_text)
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("free"), shared=["toolchains"]) as server:
        yield server


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    """A server that needs a key, and has only the host's languages. `new_key()` makes one that holds $10."""
    data_dir = tmp_path_factory.mktemp("keyed")
    create = [BINARY, "keys", "create", "--balance", "10", "--json", "--data-dir", data_dir]
    with serve(data_dir, "--require-key") as keyed:
        keyed.new_key = lambda: json.loads(subprocess.check_output(create))["key"]
        yield keyed
