"""YAML, read with the line of every mapping, and with each value left as text for its own field to interpret."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")
# By a piece of the parser's own complaint
CURES = {
    "\\t": "there is a tab here, and YAML needs spaces",
    "'`'": "this is a Markdown fence. Remove the lines of backticks",
    "mapping values are not": "check the indent, and that each colon up to here is followed by an ordinary space",
    "but got '{'": "inside {…} or […], a value such as ${NAME} needs quotes around it",
}
# Anchors can make a short file stand for a huge one.
MAX_VALUES = 2_000_000


class ConfigurationError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


class Section(dict[str, Any]):
    line = 1

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}

    def error(self, problem: str, name: str = "") -> ConfigurationError:
        return ConfigurationError(self.lines.get(name, self.line), problem)


def read(path: Path) -> Section:
    try:
        node = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        document = _Reader().value(node) if node else Section()
    except yaml.MarkedYAMLError as error:
        problem = next((cure for sign, cure in CURES.items() if sign in str(error.problem)), error.problem)
        raise ConfigurationError(error.problem_mark.line + 1 if error.problem_mark else 1, f"{problem}.") from None
    except yaml.reader.ReaderError as error:
        line = path.read_bytes()[: error.position].count(b"\n") + 1
        raise ConfigurationError(line, "this is not UTF-8 text. Save the file as UTF-8.") from None
    except RecursionError:
        raise ConfigurationError(1, "the file nests too deeply.") from None
    if not isinstance(document, Section):
        raise ConfigurationError(1, "the file must hold providers, models or tenants, each followed by a colon.")
    return document


class _Reader:
    def __init__(self) -> None:
        self._values = 0

    def value(self, node: yaml.Node) -> Any:
        self._values += 1
        line = node.start_mark.line + 1
        if self._values > MAX_VALUES:
            raise ConfigurationError(line, f"the file holds more than {MAX_VALUES} values.")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._section(node, line)
        if node.tag.endswith(":null"):
            return None
        text = _VARIABLE.sub(lambda found: _variable(found, line), node.value).strip()
        if _UNSTORABLE.search(text):
            raise ConfigurationError(line, "this holds a character that cannot be stored.")
        return text

    def _section(self, node: yaml.MappingNode, line: int) -> Section:
        section, inherited = Section(), Section()
        section.line = line
        for key, item in node.value:
            name, value = re.sub(r"[-\s]", "_", str(key.value).strip().lower()), self.value(item)
            if name == "<<" and isinstance(value, Section):
                inherited = value
                continue
            if name in section:
                raise ConfigurationError(key.start_mark.line + 1, f"{name} is given twice.")
            section[name], section.lines[name] = value, key.start_mark.line + 1
        section.update(inherited | section)
        return section


def _variable(found: re.Match[str], line: int) -> str:
    escaped, name = found.groups()
    if escaped:
        return found[0][1:]
    if not os.environ.get(name):
        raise ConfigurationError(line, f"the environment variable {name} is not set.")
    return os.environ[name]
