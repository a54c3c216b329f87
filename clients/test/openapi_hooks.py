"""Lets most generated jobs run, so that answers are checked too. A schema cannot say which values a server takes."""

import functools
import os
import zlib

import requests
import schemathesis


def each(kind, values):
    return [value for value in values if isinstance(value, kind)] if isinstance(values, list) else []


def mend(job):
    """Changes only values that have the right type, and leaves the rest as generated."""
    for part in each(dict, [job, job.get("checker")]):
        if isinstance(part.get("language"), str):
            part["language"] = "python"
    for name in ["version", "entrypoint", "function", "environment"]:
        if isinstance(job.get(name), str):
            del job[name]
    for limits in each(dict, [job.get("limits")]):
        limits.update({name: value % 4000 + 1 for name, value in limits.items() if type(value) is int})
    for index, file in enumerate(each(dict, job.get("files"))):
        file.update(name=f"file{index}.py", encoding="utf8")
    for case in each(dict, job.get("tests")):
        case.pop("throws", None)
        case.setdefault("expected", "")


@functools.cache
def session_for(base_url, _operation):
    """Each operation has its own, since some pause or end theirs."""
    headers = {"Authorization": f"Bearer {os.environ['OPENAPI_KEY']}"}
    body = {"ttlSeconds": 3600, "limits": {"timeoutMs": 2000}}
    return requests.post(f"{base_url.rstrip('/')}/api/sessions", json=body, headers=headers).json()["data"]["id"]


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.path.startswith("/api/sessions/") and zlib.crc32(ascii(case.path_parameters).encode()) % 4:
        case.path_parameters["id"] = session_for(case.operation.base_url, case.operation.label)
    if isinstance(case.body, dict) and zlib.crc32(ascii(case.body).encode()) % 4:
        case.headers.pop("Idempotency-Key", None)
        for job in each(dict, case.body.get("jobs", [case.body])):
            mend(job)
