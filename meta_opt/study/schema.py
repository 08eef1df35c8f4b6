"""The JSON Schema of study files: python -m meta_opt.study.schema > studies/study.schema.json

It needs a process of its own, since reading each key's docstring would slow every command's start.
"""

import json
from typing import Any

from pydantic import TypeAdapter

from meta_opt.settings import Settings


def _tidied(node: Any) -> Any:
    """As editors need it: any branch of a union may match, and a tuple is a list."""
    if isinstance(node, list):
        return list(map(_tidied, node))
    if not isinstance(node, dict):
        return node
    names = {"oneOf": "anyOf", "prefixItems": "items", "$defs": "definitions"}
    names |= {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
    return {
        names.get(key, key): value.replace("$defs", "definitions")
        if key == "$ref"
        else _tidied(value)
        for key, value in node.items()
        if not (key == "title" and isinstance(value, str))
    }


def study_schema() -> dict[str, Any]:
    Settings.model_config["use_attribute_docstrings"] = True
    from meta_opt.study.kinds import DEFAULT_KIND, KINDS, settings_of

    schemas, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(settings_of(name))) for name in KINDS]
    )
    by_name = {name: schema for (name, _), schema in schemas.items()}
    chosen = by_name[DEFAULT_KIND]
    for name, kind in reversed(KINDS.items()):
        for key in kind.implied_by:
            chosen = {"if": {"required": [key]}, "then": by_name[name], "else": chosen}
    named = [
        {"if": {"properties": {"problem": {"const": name}}}, "then": each}
        for name, each in by_name.items()
    ]
    body = {
        "type": "object",
        "properties": {"problem": {"enum": list(KINDS)}},
        "if": {"required": ["problem"]},
        "then": {"allOf": named},
        "else": chosen,
    }
    draft = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A meta-opt study"}
    return draft | _tidied(body | shared)


if __name__ == "__main__":
    print(json.dumps(study_schema(), indent=1))
