"""A free server of the client's own, and one that charges on a local chain."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tollbox import Client

ROOT = Path(__file__).parents[3]
DATA_DIR = ROOT / os.environ.get("TEST_DATA_DIR", "target/tmp/data")
os.environ["TOLLBOX_CONFIG"] = os.devnull
for name in ["TOLLBOX_SERVER", "TOLLBOX_API_KEY"]:
    os.environ.pop(name, None)


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    """A store of its own, with the toolchains and environments that are installed for the tests."""
    folder = tmp_path_factory.mktemp("data")
    for name in ["cache", "toolchains"]:
        (folder / name).symlink_to(DATA_DIR / name)
    return folder


@pytest.fixture(scope="session")
def box(data_dir):
    with Client.local(data_dir=data_dir) as client:
        yield client


@dataclass
class Shop:
    url: str
    wallet: str
    data_dir: str

    def received(self):
        command = [os.environ["TOLLBOX_BIN"], "ledger", "--json", "--data-dir", self.data_dir]
        return round(100 * float(json.loads(subprocess.check_output(command))["total"]["received"]))


@pytest.fixture(scope="session")
def shop():
    with subprocess.Popen(["node", ROOT / "localnet/demo.js", "--stay"], stdout=subprocess.PIPE, text=True) as demo:
        said = ""
        while "PRIVATE_KEY" not in said:
            said += demo.stdout.readline() or pytest.fail(f"the demo ended: {said}")
        patterns = [r"tollbox +(http\S+)", r"PRIVATE_KEY=(\S+)", r"--data-dir (\S+)"]
        yield Shop(*(re.search(pattern, said)[1] for pattern in patterns))
        demo.terminate()


class Network(httpx.HTTPTransport):
    """Passes calls on. Each of `faults` in turn takes the place of a successful answer."""

    def __init__(self):
        super().__init__()
        self.faults, self.requests = [], []

    def handle_request(self, request):
        self.requests.append(request)
        response = super().handle_request(request)
        if not (response.is_success and self.faults):
            return response
        response.read()
        fault = self.faults.pop(0)
        if isinstance(fault, Exception):
            raise fault
        return fault


@pytest.fixture
def network():
    return Network()
