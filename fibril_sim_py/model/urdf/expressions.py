"""Evaluates xacro's expressions, allowing only the forms that robot files need.

Python reaches its interpreter through attributes. So every attribute is looked up here, and only
keys and the public methods of plain values are found.
"""

import ast
import builtins
import functools
import sys
from collections.abc import Mapping
from types import CodeType
from typing import Any

_FORMS = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.JoinedStr, ast.FormattedValue, ast.Starred),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
    *(ast.Call, ast.keyword, ast.Lambda, ast.arguments, ast.arg),
)
_PLAIN = (bool, int, float, complex, str, list, tuple, set, frozenset, dict, range, slice)
_LOOK_UP = "look up"  # With a space in it, no expression can name it.
_FUNCTIONS_OF_EVAL = (  # `$(eval ...)` would have all of Python's.
    "abs all any bool dict divmod enumerate filter float int isinstance len list map max min pow "
    "range repr reversed round set sorted str sum tuple zip"
)


def _look_up(value: Any, name: str) -> Any:
    """Get an attribute for an expression, and refuse any that is not allowed."""
    kind = next((plain for plain in _PLAIN if value is plain or isinstance(value, plain)), None)
    if kind and not name.startswith("_") and name in dir(kind):
        return getattr(value, name)
    if isinstance(value, dict) and type(value) is not dict:  # A namespace, or a YAML file's keys.
        return value.__getattr__(name)  # type: ignore[attr-defined]
    raise ValueError(f'an expression may not use the attribute "{name}" of this value')


class _Checker(ast.NodeTransformer):
    """Rejects forbidden syntax, and routes every attribute access through `_look_up`."""

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, _FORMS):
            raise ValueError(f"an expression may not use Python's {type(node).__name__}")
        if isinstance(node, ast.Name) and node.id.startswith("__"):
            raise ValueError(f'an expression may not use the name "{node.id}"')
        self.generic_visit(node)
        if not isinstance(node, ast.Attribute):
            return node
        if node.attr.startswith("__") or not isinstance(node.ctx, ast.Load):
            raise ValueError(f'an expression may not use the attribute "{node.attr}"')
        return ast.Call(ast.Name(_LOOK_UP, ast.Load()), [node.value, ast.Constant(node.attr)], [])


@functools.cache
def _compiled(expression: str) -> CodeType:
    tree = _Checker().visit(ast.parse(expression.strip(), "<expression>", "eval"))
    return compile(ast.fix_missing_locations(tree), "<expression>", "eval")


def evaluate(expression: str, symbols: dict[str, Any], own: Mapping[str, Any] | None = None) -> Any:
    """Evaluate an expression. This replaces xacro's `safe_eval`."""
    dict.update(symbols, __builtins__={_LOOK_UP: _look_up})
    return eval(_compiled(expression), symbols, own)


def evaluate_substitution(expression: str, _: object, own: Mapping[str, Any]) -> Any:
    """Evaluate the expression of `$(eval ...)`. This replaces the `eval` that xacro would call."""
    functions = {name: getattr(builtins, name) for name in _FUNCTIONS_OF_EVAL.split()}
    return evaluate(expression, functions, own)


def plain_type(value: Any) -> type:
    """Give the type of a plain value.

    This replaces `python.type`, which would also give the class of a function, or make a class.
    """
    if value is not None and not isinstance(value, _PLAIN):
        raise ValueError("an expression may use python.type on plain values only")
    return type(value)


def own_names(*others: object) -> Any:
    """Give the names that the calling expression can see.

    This replaces `python.vars`, which would also open any object that it is given.
    """
    if others:
        raise ValueError("an expression may use python.vars with no argument only")
    return sys._getframe(1).f_globals
