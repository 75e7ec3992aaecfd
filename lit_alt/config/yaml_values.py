"""The dialect of YAML in which settings are written."""

import re
from typing import Any

import yaml
from yaml.constructor import ConstructorError

TAG = "tag:yaml.org,2002:"
# YAML 1.1 reads 010 as 8 and 1:30 as 90, and takes 5e-4 for text. Here 5e-4 is a number, and the
# other two stay text, as they are in a flag, until the type of their key decides.
PATTERNS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF",
    "int": r"[-+]?(0|[1-9][0-9_]*|0x[0-9a-fA-F]+|0b[01]+)",
    "float": r"[-+]?(([0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?"
    r"|[0-9][0-9_]*[eE][-+]?[0-9]+|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
    "merge": r"<<",
}
PLAIN_TYPES = ("null", "bool", "int", "float", "str", "seq", "map")


class _Loader(yaml.SafeLoader):
    """Reads only what JSON can hold, and refuses a key that comes twice."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(TAG + name, re.compile(rf"({pattern})\Z")) for name, pattern in PATTERNS.items()]
    }
    yaml_constructors = {  # noqa: RUF012
        tag: constructor
        for tag, constructor in yaml.SafeLoader.yaml_constructors.items()
        if tag is None or tag.removeprefix(TAG) in PLAIN_TYPES
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != TAG + "merge":
                if key.value in seen:
                    problem = f"found duplicate key {key.value}"
                    raise ConstructorError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


def load_yaml(text: str) -> Any:
    return yaml.load(text, _Loader)
