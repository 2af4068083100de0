"""The source of some of our own functions, with all that they need, for a file that stands alone.

An exported model then reads a cell by the very code that logitlab does.
"""

import ast
import importlib
import inspect
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator

_PREAMBLE = """\
def _module(body):
    return types.SimpleNamespace(**body())"""


class _Module:
    def __init__(self, name: str) -> None:
        self.lines = inspect.getsource(importlib.import_module(name)).splitlines()
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        self.ours: dict[str, str] = {}  # the modules that it imports from logitlab
        self.imports = {"import types"}  # from the standard library
        for node in ast.parse("\n".join(self.lines)).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                source = getattr(node, "module", node.names[0].name)
                if source in ("logitlab.table", "logitlab.export"):
                    self.ours |= {one.name: f"{source}.{one.name}" for one in node.names}
                elif source.partition(".")[0] in sys.stdlib_module_names:
                    self.imports.add(ast.unparse(node))
            else:
                for defined in _defined_by(node):
                    self.definitions[defined].append(node)


def _defined_by(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        yield node.name
    elif isinstance(node, ast.Assign | ast.AugAssign):
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            yield from (one.id for one in ast.walk(target) if isinstance(one, ast.Name))


def source(module: str, names: Iterable[str]) -> tuple[list[str], str]:
    """The imports, and then the code. Each module becomes a namespace of its own last name."""
    modules: dict[str, _Module] = {}
    needed: dict[str, set[ast.stmt]] = defaultdict(set)

    def include(module: str, name: str) -> None:
        own = modules.get(module) or modules.setdefault(module, _Module(module))
        for definition in set(own.definitions.get(name, ())) - needed[module]:
            needed[module].add(definition)
            nodes = list(ast.walk(definition))
            local = {node.arg for node in nodes if isinstance(node, ast.arg)}
            for node in nodes:
                match node:
                    case ast.Attribute(ast.Name(owner), attribute) if owner in own.ours:
                        include(own.ours[owner], attribute)
                    case ast.Name(used) if used not in local:
                        include(module, used)

    for name in names:
        include(module, name)
    parts = [_PREAMBLE]
    for name, own in sorted(modules.items()):
        nodes = sorted(needed[name], key=lambda node: node.lineno)
        firsts = (min([one, *getattr(one, "decorator_list", ())], key=_line) for one in nodes)
        pairs = zip(firsts, nodes, strict=True)
        body = ["\n".join(own.lines[first.lineno - 1 : last.end_lineno]) for first, last in pairs]
        indented = textwrap.indent("\n\n".join([*body, "return locals()"]), "    ")
        parts.append(f"@_module\ndef {name.rpartition('.')[2]}():\n{indented}")
    imports = {line for own in modules.values() for line in own.imports}
    return sorted(imports), "\n\n\n".join(parts)


def _line(node: ast.stmt | ast.expr) -> int:
    return node.lineno
