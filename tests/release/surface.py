"""What users may rely on, as lines of text. A line is one promise, so an addition changes no other line."""

import argparse
import inspect
import re
import tomllib
from importlib import import_module
from pathlib import PurePath

from tests.support.needs import PROJECT_ROOT
from warmgate.cli.main import build_parser
from warmgate.core.config.json_schema import config_schema
from warmgate.dialects.endpoints import MODEL_ROUTES
from warmgate.pipeline import stored_objects


def extras():
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]
    return (f"extra {name}" for name in project["optional-dependencies"])


def python_names():
    for module in map(import_module, ("warmgate", "warmgate.cache")):
        for name in module.__all__:
            value, path = getattr(module, name), f"python {module.__name__}.{name}"
            yield from _class(path, value) if inspect.isclass(value) else _function(path, value)


def _class(path, kind):
    yield path
    if issubclass(kind, Exception):
        return
    yield from _parameters(path, kind)
    if not kind.__module__.endswith(".reports"):  # users only read those, so they may gain fields
        yield _requirements(path, kind)
    for owner in (each for each in kind.__mro__ if each.__module__.startswith("warmgate")):
        for name, member in vars(owner).items():
            if name.startswith("_") and name not in ("__len__", "__contains__", "__enter__", "__exit__"):
                continue
            is_method = inspect.isfunction(member)
            yield from _function(f"{path}.{name}", member) if is_method else [f"{path}.{name}"]


def _function(path, function):
    returns = inspect.signature(function).return_annotation
    yield f"{path}() -> {_spelled(returns)}"
    yield from _parameters(path, function)
    yield _requirements(path, function)


def _spelled(annotation):
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(\w+\.)+", "", text)


def _given_to(function):
    return [each for each in inspect.signature(function).parameters.values() if each.name != "self"]


def _parameters(path, function):
    for place, each in enumerate(_given_to(function), 1):
        where = "keyword" if each.kind is each.KEYWORD_ONLY else place
        default = getattr(each.default, "__name__", None) or repr(each.default)
        yield f"{path}({where}: {each.name}{'' if each.default is each.empty else f' = {default}'})"


def _requirements(path, function):
    required = [each.name for each in _given_to(function) if each.default is each.empty]
    return f"{path}() requires {', '.join(required) or 'nothing'}"


def commands():
    for name in _subcommands(build_parser()):
        # Some commands add their arguments only when they are chosen.
        yield from _command(f"command {name}", _subcommands(build_parser(name))[name])
    yield from (f"command {flag}" for action in build_parser()._actions for flag in action.option_strings)


def _subcommands(parser):
    groups = (each for each in parser._actions if isinstance(each, argparse._SubParsersAction))
    return {name: command for group in groups for name, command in group.choices.items()}


def _command(path, parser):
    yield path
    for name, command in _subcommands(parser).items():
        yield from _command(f"{path} {name}", command)
    skipped = (argparse._SubParsersAction, argparse._HelpAction)
    actions = [each for each in parser._actions if not isinstance(each, skipped)]
    places = [each for each in actions if not each.option_strings]
    for action in actions:
        for name in action.option_strings or [f"ARGUMENT{places.index(action) + 1}"]:
            yield f"{path} {name}{_taken_by(action)}"
            yield from (f"{path} {name} accepts {choice}" for choice in action.choices or ())


def _taken_by(action):
    if action.nargs == 0:
        return ""
    values = {"?": " [VALUE]", "*": " [VALUE...]", "+": " VALUE..."}.get(action.nargs, " VALUE")
    default = str(action.default) if isinstance(action.default, PurePath) else action.default
    return (
        values
        + ", required" * bool(action.option_strings and action.required)
        + ", repeatable" * isinstance(action, argparse._AppendAction)
        + ("" if default in (None, []) else f", default {default!r}")
    )


def configuration_keys():
    schema = config_schema()
    return _keys("", schema, schema["definitions"])


def _keys(path, node, sections):
    if "$ref" in node:
        node = sections[node["$ref"].rpartition("/")[2]]
    if "else" in node:  # a blank, or a list's item
        yield from _keys(path + "[]" * ("then" in node), node["else"], sections)
    for alternative in node.get("anyOf", ()):
        yield from (f"key {path} accepts {choice}" for choice in alternative.get("enum", ()))
    if node.get("additionalProperties"):
        yield from _keys(f"{path}.NAME", node["additionalProperties"], sections)
    for name, child in node.get("properties", {}).items():
        key = f"{path}.{name}".removeprefix(".")
        default = f", default {child['default']!r}" if "default" in child else ""
        yield f"key {key}{', required' * (name in node.get('required', ()))}{default}"
        yield from _keys(key, child, sections)


def routes(service_routes):
    yield from (f"route {path.decode()} POST" for path in MODEL_ROUTES)
    for pattern, methods in stored_objects._ROUTES:
        path = re.sub(r"\(\?P<\w+>ID\)", "ID", pattern.pattern.replace(stored_objects._ID, b"ID").decode())
        yield from (f"route {path} {method.decode()}" for method in methods)
    for route in service_routes:
        path = re.sub(r"\{[^}]*\}", "ID", route.path)
        yield from (f"route {path} {method}" for method in route.methods - {"HEAD"})
