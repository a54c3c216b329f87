"""Writes the clients' types from the server's OpenAPI document, and the synchronous client from the asynchronous one.

The document repeats each schema in place, for indexers. Stock generators would name every copy by its position, and
would close the enums, so that a later server's new status broke an earlier client.
"""

import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

HERE = Path(__file__).parent
NOTICE = "Written by scripts/generate-clients. Do not edit."
JOBS = ["execute", "multi", "verify", "test", "check", "project"]

# The types of each operation's request and of its answer's `data`.
OPERATIONS = {
    "execute": ("ExecuteRequest", "Outcome"),
    "multi": ("MultiRequest", "Outcome"),
    "verify": ("VerifyRequest", "Verification"),
    "test": ("TestRequest", "TestReport"),
    "check": ("CheckRequest", "Outcome"),
    "project": ("ProjectRequest", "ProjectReport"),
    "storeProblem": ("ProblemRequest", "StoredProblem"),
    "showProblem": (None, "Problem"),
    "openSession": ("SessionRequest", "SessionTime"),
    "showSession": (None, "SessionInfo"),
    "runCell": ("CellOptions", "Cell"),
    "runCommand": ("CommandOptions", None),
    "writeFile": (None, "FileInfo"),
    "listSnapshots": (None, "SnapshotList"),
    "listLanguages": (None, "Languages"),
    "listEnvironments": (None, "EnvironmentList"),
    "showCredits": (None, "Credit"),
    "showUsage": (None, "Usage"),
}
# The type of an object within another, by `Parent.field` or by `field`.
NESTED = {
    "files": "File",
    "limits": "Limits",
    "checker": "Judge",
    "interactor": "Judge",
    "tests": "Case",
    "groups": "Group",
    "SessionRequest.limits": "SessionLimits",
    "CellOptions.limits": "CallLimits",
    "CommandOptions.limits": "CallLimits",
    "compile": "Compile",
    "artifacts": "Artifact",
    "Verification.tests": "TestResult",
    "ProjectReport.tests": "ProjectTest",
    "TestReport.results": "CaseResult",
    "TestReport.groups": "GroupResult",
    "Problem.tests": "ProblemCase",
    "Cell.error": "CellError",
    "snapshots": "Snapshot",
    "Languages.languages": "Language",
    "Languages.limits": "ServerLimits",
    **{f"ServerLimits.{name}": "Limit" for name in ["timeoutMs", "compileTimeoutMs", "memoryMb", "outputBytes"]},
    "environments": "Environment",
    "rows": "UsageRow",
}
# The clients also take these as bytes, and files by name.
CONVENIENT = {
    "files": (" | Mapping[str, str | bytes]", " | Record<string, string | Uint8Array>"),
    "archive": (" | bytes", " | Uint8Array"),
}
SYNCHRONOUS = {
    r"\bAsync(?=[A-Z])": "",
    r"\b(async|await) ": "",
    r"__a(enter|exit)__": r"__\1__",
    r"\ba(close|read|iter_bytes)\b": r"\1",
    r"from anyio ": "from time ",
    r"\b_async_": "_sync_",
}


@dataclass
class Field:
    name: str
    python: str
    typescript: str
    is_required: bool
    about: str = field(compare=False)


@dataclass
class Types:
    requests: dict[str, list[Field]] = field(default_factory=dict)
    answers: dict[str, list[Field]] = field(default_factory=dict)
    # The requests' fields whose inner keys are the caller's own.
    verbatim: set[str] = field(default_factory=set)

    def define(self, name: str, schema: Schema, is_request: bool) -> None:
        fields = []
        for key, inner in schema["properties"].items():
            python, typescript = self.render(inner, name, key, is_request)
            if is_request and key in CONVENIENT:
                python, typescript = python + CONVENIENT[key][0], typescript + CONVENIENT[key][1]
            about = " ".join(inner.get("description", "").split()) if isinstance(inner, dict) else ""
            fields.append(Field(key, python, typescript, key in schema.get("required", []), about))
        known = (self.requests if is_request else self.answers).setdefault(name, fields)
        if [it.name for it in known] != [it.name for it in fields]:
            sys.exit(f"two shapes are named {name}; give one another name in NESTED")

    def render(self, schema: Schema | bool, parent: str, key: str, is_request: bool) -> tuple[str, str]:
        """The type in Python and in TypeScript."""
        rendered = [self.render_one(choice, parent, key, is_request) for choice in choices(schema)]
        words = [json.dumps(choice["const"]) for choice in choices(schema) if "const" in choice]
        python, typescript = ([it[side] for it in rendered if it[side]] for side in (0, 1))
        if words:
            python[:0] = [f"Literal[{', '.join(words)}]", *([] if is_request else ["str"])]
            typescript[:0] = [*words, *([] if is_request else ["(string & {})"])]
        return " | ".join(python), " | ".join(typescript)

    def render_one(self, schema: Schema, parent: str, key: str, is_request: bool) -> tuple[str, str]:
        kind = schema.get("type")
        if "const" in schema:
            return "", ""
        if kind == "array":
            python, typescript = self.render(schema["items"], parent, key, is_request)
            return (
                (f"Sequence[{python}]", f"ReadonlyArray<{typescript}>")
                if is_request
                else (f"list[{python}]", f"Array<{typescript}>")
            )
        if kind == "object" and "properties" in schema:
            name = NESTED.get(f"{parent}.{key}") or NESTED[key]
            self.define(name, schema, is_request)
            return name, name
        if is_request and kind in (None, "object"):
            self.verbatim.add(key)
        if kind == "object":
            python, typescript = self.render(schema["additionalProperties"], parent, key, is_request)
            return f"{'Mapping' if is_request else 'dict'}[str, {python}]", f"Record<string, {typescript}>"
        return {
            "string": ("str", "string"),
            "integer": ("int", "number"),
            "number": ("float", "number"),
            "boolean": ("bool", "boolean"),
            "null": ("None", "null"),
            None: ("Any", "unknown"),
        }[kind]

    def parent_of(self, name: str) -> tuple[str | None, list[Field]]:
        """An answer that has all of an outcome's fields extends it. Returns its parent and its own fields."""
        fields, outcome = self.answers[name], self.answers["Outcome"]
        if name != "Outcome" and all(it in fields for it in outcome):
            return "Outcome", [it for it in fields if it not in outcome]
        return None, fields


def choices(schema: Schema | bool) -> list[Schema]:
    """The alternatives of a schema, each with one type or one constant."""
    if isinstance(schema, bool):
        return [{}]
    if "enum" in schema:
        return [{"type": "null"} if word is None else {"const": word} for word in schema["enum"]]
    if isinstance(schema.get("type"), list):
        return [{**schema, "type": kind} for kind in schema["type"]]
    inner = schema.get("anyOf") or schema.get("oneOf")
    return [it for choice in inner for it in choices(choice)] if inner else [schema]


def read_types(document: Schema) -> Types:
    operations = {it["operationId"]: it for path in document["paths"].values() for it in path.values()}
    types = Types()
    for name, (request, answer) in OPERATIONS.items():
        operation = operations[name]
        if request:
            types.define(request, operation["requestBody"]["content"]["application/json"]["schema"], True)
        if answer:
            schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
            types.define(answer, schema["properties"].get("data", schema), False)
    for name in ["CellOptions", "CommandOptions"]:
        # A session's methods take the first two as an argument, and set the third themselves.
        types.requests[name] = [it for it in types.requests[name] if it.name not in ["code", "command", "background"]]
    return types


def snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def python_field(name: str, annotation: str, about: str) -> str:
    return f"    {snake(name)}: {annotation}\n" + (f"    {json.dumps(about, ensure_ascii=False)}\n" if about else "")


def python_types(types: Types) -> str:
    parts = [
        f'"""The API\'s requests and answers. {NOTICE}"""\n',
        "from collections.abc import Mapping, Sequence\nfrom typing import Any, Literal\n",
        "from typing_extensions import Required, TypedDict\n\nfrom tollbox._model import Model\n",
        f"_VERBATIM = frozenset({json.dumps(sorted(types.verbatim))})\n",
    ]
    for name, fields in types.requests.items():
        lines = [
            python_field(it.name, f"Required[{it.python}]" if it.is_required else it.python, it.about) for it in fields
        ]
        parts.append(f"class {name}(TypedDict, total=False):\n{''.join(lines)}")
    for job in JOBS:
        parts.append(f'class {job.title()}Job({job.title()}Request):\n    type: Literal["{job}"]\n')
    parts.append(f"Job = {' | '.join(f'{job.title()}Job' for job in JOBS)}\n")
    for name in types.answers:
        parent, fields = types.parent_of(name)
        lines = [
            python_field(it.name, it.python + ("" if it.is_required else default(it.python)), it.about) for it in fields
        ]
        parts.append(f"class {name}({parent or 'Model'}):\n{''.join(lines)}")
    return "\n".join(parts)


def default(annotation: str) -> str:
    """For a field that an answer may leave out."""
    if annotation.endswith("None") or annotation == "Any":
        return " = None"
    return {"list": " = []", "dict": " = {}", "bool": " = False"}.get(annotation[:4], " | None = None")


def typescript_types(types: Types) -> str:
    def interface(name: str, parent: str | None, fields: list[Field]) -> str:
        lines = [
            (f"/** {it.about.replace('*/', '* /')} */\n" if it.about else "")
            + f"{it.name}{'' if it.is_required else '?'}: {it.typescript};\n"
            for it in fields
        ]
        return f"export interface {name}{f' extends {parent}' if parent else ''} {{\n{''.join(lines)}}}\n"

    jobs = " | ".join(f'({{ type: "{job}" }} & {job.title()}Request)' for job in JOBS)
    return "\n".join(
        [
            f"// The API's requests and answers. {NOTICE}\n",
            *(interface(name, None, fields) for name, fields in types.requests.items()),
            f"export type Job = {jobs};\n",
            *(interface(name, *types.parent_of(name)) for name in types.answers),
        ]
    )


def synchronous(source: str) -> str:
    for pattern, replacement in SYNCHRONOUS.items():
        source = re.sub(pattern, replacement, source)
    return f"# {NOTICE}\n{source}"


def main(output: Path) -> None:
    types = read_types(json.load(sys.stdin))
    files = {"python/src/tollbox/types.py": python_types(types), "typescript/src/types.ts": typescript_types(types)}
    for source in HERE.glob("python/src/tollbox/_async_*.py"):
        files[f"python/src/tollbox/{source.name.replace('_async_', '_sync_')}"] = synchronous(source.read_text("utf-8"))
    for name, text in files.items():
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_text(text, "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
