"""Comparing versions of a Python file, and moving doctests between them."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator

_DOCUMENTED = ast.Module | ast.ClassDef | ast.FunctionDef


def parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def shape(tree: ast.AST) -> str:
    """Equal for equal trees, like `ast.dump`, which overflows the stack on a long chain such as `a + a + ...`."""
    nodes = [(type(node).__name__, [value for _, value in ast.iter_fields(node)]) for node in ast.walk(tree)]
    return repr([(name, _outline(fields)) for name, fields in nodes])


def _outline(value: object) -> object:
    if isinstance(value, list):
        return [_outline(item) for item in value]
    if type(value) is int:
        return ("int", hex(value))  # Python refuses to write a huge number in decimal
    return ("node",) if isinstance(value, ast.AST) else value


def definitions(text: str) -> set[str]:
    """The names of a Python module's constants and plain functions."""
    module = parse(text)
    return {name for node in module.body if (name := _defined(node))} if module else set()


def _defined(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name, decorator_list=[]) | ast.Assign([ast.Name(id=name)], ast.Constant()):
            return None if name.startswith("__") else name
    return None


def normalized(text: str, leave_out: Collection[str] = ()) -> str:
    """Equal for two versions of a file that differ only in comments, docstrings and the definitions left out."""
    module = parse(text)
    if module is None:
        return text
    module.body = [statement for statement in module.body if _defined(statement) not in leave_out]
    for node in ast.walk(module):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return shape(module)


def only_adds_tests(before: str, after: str) -> bool:
    """Whether all that is new is test functions, test classes and imports, each under a name that was not in use."""
    old = parse(before)
    new = parse(after)
    if old is None or new is None:
        return False
    _drop_additions(old.body, new.body, set(re.findall(r"\w+", before)))
    return shape(old) == shape(new)


def _drop_additions(old: list[ast.stmt], new: list[ast.stmt], old_words: set[str]) -> None:
    classes = {node.name: node for node in old if isinstance(node, ast.ClassDef)}
    old_names = {getattr(node, "name", "") for node in old}
    for node in new:
        if isinstance(node, ast.ClassDef) and node.name in classes:
            # Only a class that inherits from none of the project's can gain a method without overriding one.
            inherits = any(not ast.unparse(base).endswith(("TestCase", "object")) for base in node.bases)
            _drop_additions(classes[node.name].body, node.body, old_words if inherits else set())
        elif isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [alias for alias in node.names if _bound_by(alias) in old_words or alias.name == "*"]
    new[:] = [node for node in new if not _is_addition(node, old_names | old_words)]


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _is_addition(node: ast.stmt, taken: set[str]) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return not node.names
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return False
    is_fixture = any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list)
    return "test" in node.name.lower() and node.name not in taken and not is_fixture


def with_doctests_of(code: str, tests: str) -> str:
    lines = code.encode(errors="surrogateescape").splitlines(keepends=True)
    their_lines = tests.encode(errors="surrogateescape").splitlines(keepends=True)
    theirs = dict(_first_statements(parse(tests)))
    for name, own in reversed(list(_first_statements(parse(code)))):
        other = theirs.get(name)
        if other and _docstring(other) and ">>>" in _docstring(other) + _docstring(own):
            start = lines[own.lineno - 1][: own.col_offset]
            new = _source_of(other, their_lines)
            if _docstring(own) and own.end_lineno:
                lines[own.lineno - 1 : own.end_lineno] = [start + new + lines[own.end_lineno - 1][own.end_col_offset :]]
            elif not start.strip() and not getattr(own, "decorator_list", ()):
                lines.insert(own.lineno - 1, start + new + b"\n")
    return b"".join(lines).decode(errors="surrogateescape")


def _source_of(statement: ast.stmt, lines: list[bytes]) -> bytes:
    """`ast.get_source_segment` would split the whole file again for each statement."""
    *first, last = lines[statement.lineno - 1 : statement.end_lineno]
    return b"".join([*first, last[: statement.end_col_offset]])[statement.col_offset :]


def _first_statements(node: ast.AST | None, name: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """The places of docstrings, in order and by their owners' names."""
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) and node.body:
        yield name, node.body[0]
        for child in node.body:
            decorators = "".join(map(shape, getattr(child, "decorator_list", ())))  # tells a getter from its setter
            yield from _first_statements(child, f"{name}.{getattr(child, 'name', '')}{decorators}")


def _docstring(statement: ast.stmt) -> str:
    match statement:
        case ast.Expr(ast.Constant(str(text))):
            return text
    return ""
