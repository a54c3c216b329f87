"""Turns what a Python cell displays into JSON values, by media type."""

from __future__ import annotations

import base64
import math
import sys
import warnings
from collections.abc import Mapping
from enum import Enum
from importlib import import_module
from typing import Any

TABLE = "application/vnd.tollbox.table+json"
CHART = "application/vnd.e2b.chart+json"
# A larger list, dict, table or chart is shown only as text, HTML or an image.
MAX_VALUES = 10_000
# JSON parsers limit both of these.
MAX_DEPTH = 64
INTEGERS = range(-(2**63), 2**64)


def describe_structure(value: Any) -> dict[str, Any]:
    """Returns the media types that let a program read a value."""
    if isinstance(value, (list, dict)):
        return {"application/json": value} if _is_modest_json(value) else {}
    frame_class = getattr(sys.modules.get("pandas"), "DataFrame", ())
    if isinstance(value, frame_class) and value.size <= MAX_VALUES and value.columns.is_unique:
        return {TABLE: {str(name): _list_column(column) for name, column in value.items()}}
    if isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
        return _describe_chart(value)
    return {}


def encode(data: Mapping[str, Any]) -> dict[str, Any]:
    return {str(kind): _encode_value(str(kind), value) for kind, value in data.items()}


def _encode_value(kind: str, value: Any) -> Any:
    if kind.endswith(("/json", "+json")):
        return _to_json(value, 0)
    if not isinstance(value, (bytes, bytearray, memoryview)):
        return str(value)
    if kind.startswith("text/") or kind.endswith(("+xml", "/javascript")):
        return bytes(value).decode(errors="replace")
    return base64.b64encode(value).decode()


def _describe_chart(figure: Any) -> dict[str, Any]:
    """The package may be absent, and fails on many figures. Neither must cost the cell its image."""
    try:
        if sum(map(_count_points, figure.axes)) > MAX_VALUES:
            return {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            chart = import_module("e2b_charts").chart_figure_to_dict(figure)
    except Exception:
        return {}
    return {CHART: chart} if chart else {}


def _count_points(axes: Any) -> int:
    in_lines = sum(len(line.get_xydata()) for line in axes.lines)
    return in_lines + sum(len(points.get_offsets()) for points in axes.collections) + len(axes.patches)


def _list_column(column: Any) -> list[Any]:
    return [None if is_missing else value for value, is_missing in zip(column.tolist(), column.isna().tolist())]


def _is_modest_json(root: object) -> bool:
    pending, count = [(root, 0)], 0
    while pending:
        value, depth = pending.pop()
        if isinstance(value, (list, dict)):
            count += len(value)
            if count > MAX_VALUES or depth >= MAX_DEPTH:
                return False
            if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
                return False
            pending += ((item, depth + 1) for item in (value.values() if isinstance(value, dict) else value))
        elif not _is_json_scalar(value):
            return False
    return True


def _is_json_scalar(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return int(value) in INTEGERS
    return value is None or isinstance(value, str)


def _to_json(value: Any, depth: int) -> Any:
    if isinstance(value, Enum):
        value = value.value
    if _is_json_scalar(value):
        return value
    if isinstance(value, float) or depth >= MAX_DEPTH:
        return None
    if isinstance(value, Mapping):
        return {str(key): _to_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_to_json(item, depth + 1) for item in value]
    if hasattr(value, "isoformat"):
        return value.isoformat()
    # NumPy's arrays and scalars.
    if hasattr(value, "tolist"):
        return _to_json(value.tolist(), depth + 1)
    return str(value)
