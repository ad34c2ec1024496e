"""What today's code offers to scripts, agents and files."""

import argparse
import dataclasses
import inspect
import json
import re
import tomllib
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

from console.cli import COMMANDS
from console.management import DJANGO_OPTIONS
from recovery.domain.journal_format import OBSERVATIONS, WORKER_RECORDS, parse_record
from recovery.domain.policy import parse_policy
from tests.compatibility.shapes import choices, required

DATA = Path(__file__).parents[1] / "data" / "compatibility"
CLIENT_MODULES = [f"recovery_client{part}" for part in ("", ".langgraph", ".openai_agents", ".agent_framework")]
PLAIN = (type(None), bool, int, float, str)


def commands():
    return {name: _arguments(_parser(name)) for name in COMMANDS}


def _parser(name):
    from django.core.management import load_command_class

    if not COMMANDS[name].main:
        return load_command_class("recovery", name).create_parser("recovery-console", name)
    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit) as parse:
        try:
            resolve_name(COMMANDS[name].main)([])
        except SystemExit:
            return parse.call_args.args[0]


def _arguments(parser):
    tree, places = {}, iter(range(1, 100))
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            tree |= {verb: _arguments(each) for verb, each in action.choices.items()}
        elif not {"--help", *DJANGO_OPTIONS}.intersection(action.option_strings):
            told = {"takes": action.nargs, "repeats": isinstance(action, argparse._AppendAction)}
            told |= {"default": action.default} if isinstance(action.default, PLAIN) else {}
            told |= choices(f"={each}" for each in action.choices or ()) | required(action.required)
            tree |= dict.fromkeys(action.option_strings or [f"argument {next(places)}"], told)
    return tree


def client():
    modules = map(import_module, CLIENT_MODULES)
    return {each.__name__: {name: _public(getattr(each, name)) for name in each.__all__} for each in modules}


def _public(thing):
    if not inspect.isclass(thing):
        return _signature(thing) if inspect.isfunction(thing) else {}
    own = [each for each in thing.__mro__ if each.__module__.startswith("recovery_client")]
    tree = choices(
        f"is a {each.__name__}" for each in thing.__mro__[1:] if each in own or each.__module__ == "builtins"
    )
    for each in reversed(own):
        tree |= choices(name for name in inspect.get_annotations(each) if not name.startswith("_"))
        for name, member in vars(each).items():
            if not name.startswith("_") or name in ("__init__", "__enter__", "__aenter__", "__call__"):
                member = getattr(member, "__func__", member)
                tree[name] = _signature(member) if inspect.isfunction(member) else {}
    return tree


def _signature(function):
    tree = {"is async": inspect.iscoroutinefunction(function)}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            tree[f"({each.kind.description})"] = {}
            continue
        told = required(each.default is each.empty) | ({} if each.kind == each.KEYWORD_ONLY else {"place": place})
        tree[f"({each.name})"] = told | ({"default": each.default} if isinstance(each.default, PLAIN) else {})
    return tree


def journal():
    """A record's digests are its identity: if they moved, a file that is imported again would conflict with itself."""
    types = {
        type: {name.removesuffix("?"): required(not name.endswith("?")) for name in shape}
        for type, shape in (WORKER_RECORDS | OBSERVATIONS).items()
    }
    records = (parse_record(json.loads(line)) for line in (DATA / "journal.jsonl").read_text().splitlines())
    lines = {
        f"line {number}": {
            name: getattr(record, name) for name in ("type", "digest", "arguments_digest", "receipt_digest")
        }
        for number, record in enumerate(records, 1)
    }
    return {"types": types, "lines": lines}


def policy():
    """What each key means, and what leaving it out means."""
    return _meaning(parse_policy(tomllib.loads((DATA / "policy.toml").read_text())))


def _meaning(value):
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {name: _meaning(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_meaning(each) for each in value]
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.pattern if isinstance(value, re.Pattern) else value


def openapi():
    from recovery.api.docs import _document

    return json.loads(_document())


PARTS = {"commands": commands, "client": client, "journal": journal, "policy": policy, "openapi": openapi}
