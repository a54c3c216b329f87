"""schemathesis against /openapi.json. OPENAPI_EXAMPLES, OPENAPI_PHASES and OPENAPI_SEED make another run."""

import json
import os
import subprocess
import sys
from pathlib import Path

from conftest import BINARY

# Left out: that a request is accepted exactly when it fits the schema. The API is laxer with types, and stricter
# with values such as a language.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
    "ignored_auth",
]


def test_no_request_gets_a_5xx_or_an_answer_unlike_the_schema(keyed, tmp_path):
    create = [BINARY, "keys", "create", "--json", "--data-dir", keyed.data_dir]
    key = json.loads(subprocess.check_output(create))["key"]
    options = {
        "--header": f"Authorization: Bearer {key}",
        "--checks": ",".join(CHECKS),
        "--phases": os.environ.get("OPENAPI_PHASES", "examples,fuzzing"),
        "--max-examples": os.environ.get("OPENAPI_EXAMPLES", "30"),
        "--seed": os.environ.get("OPENAPI_SEED", "1"),
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--request-timeout": "150",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{keyed.url}/openapi.json"]
    env = {**os.environ, "OPENAPI_KEY": key, "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("openapi_hooks.py"))}
    subprocess.run(command + [f"{name}={value}" for name, value in options.items()], env=env, cwd=tmp_path, check=True)
    jobs = ["/api/code/execute", "/api/multi", "/verify", "/api/test", "/api/check", "/api/batch"]
    for path in [*jobs, "/api/sessions/{id}/run", "/api/sessions/{id}/exec"]:
        assert keyed.log().count(f'route="{path}" status=200') > 3, f"too few jobs ran at {path}"
