#!/usr/bin/env python3
"""Prints docs/keys.md from schemas/, whose descriptions are the doc comments of the keys."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean", "object": "table"}
# Many keys hold one of these tables, so each goes by a word and not by a path.
COMMON = {"AppRequest": "request", "Canned": "reply"}


@dataclass(frozen=True)
class File:
    schema: str
    title: str
    words: str


FILES = [
    File("project", "Project", "The file is `killpoint.toml`."),
    File("adapter", "Manifest", "The file is `adapter.toml`. See [adapters](adapters.md) and [servers](servers.md)."),
    File("workload", "Workload", "See [workloads](workloads.md), and [routes](routes.md) for `routes`."),
    File("provider", "Provider", "See [routes](routes.md)."),
    File("scenario", "Scenario", "See [scenarios](scenarios.md)."),
]


@dataclass(frozen=True)
class Table:
    """A TOML table, at the first path where its kind appears."""

    file: File
    path: str
    schema: Json
    word: str = ""

    def heading(self) -> str:
        if self.word:
            return f"{self.file.title}: a {self.word}"
        return f"{self.file.title}: `{self.path}`" if self.path else self.file.title

    def anchor(self) -> str:
        return "".join(sign for sign in self.heading().lower().replace(" ", "-") if sign.isalnum() or sign in "-_")


def alternatives(schema: Json) -> list[Json]:
    """What a value may be, apart from null and from a scenario's `${PARAMETER}`."""
    if "anyOf" in schema:
        parts = [part for part in schema["anyOf"] if isinstance(part, dict) and "pattern" not in part]
        return [each for part in parts for each in alternatives(part)]
    kinds = schema.get("type")
    if isinstance(kinds, list):
        return [{**schema, "type": kind} for kind in kinds if kind != "null"]
    return [] if kinds == "null" else [schema]


def described(schema: Json) -> str:
    return " ".join(schema.get("description", "").split())


def rows(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *body]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


class Page:
    def __init__(self) -> None:
        self.definitions: Json = {}
        self.tables: dict[str, Table] = {}
        self.waiting: list[Table] = []
        self.sections: list[str] = []

    def add(self, file: File) -> None:
        root = json.loads((Path(__file__).resolve().parent.parent / "schemas" / f"{file.schema}.json").read_text())
        self.definitions = root.get("$defs", {})
        self.write(Table(file, "", root))

    def write(self, table: Table) -> None:
        """Writes a table's section, and then those of the tables that it is the first to hold."""
        self.waiting = []
        body = []
        for key, schema in table.schema["properties"].items():
            path = f"{table.path}.{key}".lstrip(".")
            words = described(schema) if isinstance(schema, dict) else ""
            if not words:
                raise SystemExit(f"give `{path}` of schemas/{table.file.schema}.json a doc comment")
            value = Table(table.file, path, schema)
            kind = self.kind(value) + (", required" if key in table.schema.get("required", []) else "")
            body.append([f"`{key}`", kind, words + self.default(schema) + self.values(schema)])
        parts = [
            f"{'###' if table.path else '##'} {table.heading()}",
            " ".join([described(table.schema), "" if table.path else table.file.words]).strip(),
            rows(["Key", "Type", "Meaning"], body),
        ]
        self.sections.append("\n\n".join(filter(None, parts)))
        for inner in list(self.waiting):
            self.write(inner)

    def kind(self, value: Table) -> str:
        return " or ".join(self.one_kind(value, each) for each in alternatives(value.schema)) or "any"

    def one_kind(self, value: Table, schema: Json) -> str:
        def inner(part: Json | bool, step: str = "") -> str:
            return self.kind(Table(value.file, value.path + step, part)) if isinstance(part, dict) else "any"

        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            definition = self.definitions[name]
            if "properties" not in definition:
                return "time" if name == "Period" else inner(definition)
            # Two files may give one name to different tables, so a table is known by its keys too.
            identity = f"{name} {list(definition['properties'])}"
            if identity not in self.tables:
                self.tables[identity] = Table(value.file, value.path, definition, COMMON.get(name, ""))
                self.waiting.append(self.tables[identity])
            return f"[{COMMON.get(name, 'table')}](#{self.tables[identity].anchor()})"
        if "enum" in schema or "oneOf" in schema:
            return "choice"
        if schema.get("type") == "array":
            return f"list of {inner(schema.get('items', True))}"
        if isinstance(schema.get("additionalProperties"), dict):
            return f"{inner(schema['additionalProperties'], '.NAME')} by name"
        return TYPES.get(schema.get("type", ""), "any")

    def default(self, schema: Json) -> str:
        value = next((each["default"] for each in [schema, *alternatives(schema)] if "default" in each), None)
        if not value or isinstance(value, dict) or "Default" in described(schema):
            return ""
        return f" Default: `{value if isinstance(value, str) else json.dumps(value)}`."

    def values(self, schema: Json) -> str:
        """A line for each word that a choice allows."""
        parts = [*alternatives(schema), schema.get("additionalProperties")]
        names = [each["$ref"].rpartition("/")[2] for each in parts if isinstance(each, dict) and "$ref" in each]
        definitions = [self.definitions[name] for name in names]
        choices = [choice for each in definitions for choice in each.get("oneOf", [each] if "enum" in each else [])]
        return "".join(
            f"<br>`{choice['const']}`: {described(choice)}"
            if "const" in choice
            else "<br>" + ", ".join(f"`{word}`" for word in choice.get("enum", []))
            for choice in choices
        )

    def text(self) -> str:
        contents = ", ".join(f"[{file.title.lower()}](#{file.title.lower()})" for file in FILES)
        opening = f"""\
# Keys

This page lists every key of the TOML files that you write: {contents}.
A time is a text such as `"500ms"`, `"30s"` or `"25h"`. "By name" means a table whose keys you choose.

`scripts/keys.py` writes this page from [the JSON Schemas](../schemas). `killpoint schema` prints those,
so that your editor can check a file as you type."""
        return "\n\n".join([opening, *self.sections])


if __name__ == "__main__":
    page = Page()
    for each in FILES:
        page.add(each)
    print(page.text())
