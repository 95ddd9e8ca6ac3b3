"""Runs the plugins that templates call: filters, tests and lookups."""

import os
from collections import abc
from typing import Any, Callable, Dict, List, Tuple

from .loading import load
from .stand_in import Loader, Reader, configured
from .templar import Context, Templar
from .variables import Variables

tables: Dict[Tuple[str, str], Dict[str, Callable[..., Any]]] = {}


def table(kind: str, module: str, file: str) -> Dict[str, Callable[..., Any]]:
    if (kind, file) not in tables:
        maker = getattr(load(module, file), kind.title() + "Module", None)
        tables[kind, file] = getattr(maker(), kind + "s")() if maker else {}
    return tables[kind, file]


def has(kind: str, module: str, file: str, name: str) -> bool:
    return name in table(kind, module, file)


def apply(kind: str, module: str, file: str, name: str, args: List[Any], named: Dict[str, Any]) -> Any:
    function = table(kind, module, file)[name]
    wanted = getattr(getattr(function, "jinja_pass_arg", None), "name", None)
    if wanted:
        context = Context()
        args.insert(0, {"context": context, "environment": context.environment}.get(wanted, context.eval_ctx))
    return function(*args, **named)


def lookup(whole: bool, module: str, file: str, name: str, terms: List[Any], options: Dict[str, Any]) -> List[Any]:
    variables = Variables()
    if whole:
        plugin = ansibles_lookup(file, name, variables)
    else:
        plugin = load(module, file).LookupModule(loader=Loader(), templar=Templar(None, variables))
        plugin._load_name = plugin.ansible_name = name
        plugin._documentation = getattr(load(module, file), "DOCUMENTATION", "")
    found = plugin.run(terms, variables=variables, **options)
    if not isinstance(found, abc.Sequence) or isinstance(found, (str, bytes)):
        raise TypeError(f"returned {type(found)} instead of {list}")
    return list(found)


def ansibles_lookup(file: str, name: str, variables: Variables) -> Any:
    from ansible import constants
    from ansible.parsing.dataloader import DataLoader
    from ansible.plugins.loader import lookup_loader

    if "." not in name:
        lookup_loader.add_directory(os.path.dirname(file))
    loader = type("Loader", (Reader, DataLoader), {})()
    loader.set_basedir(variables["playbook_dir"])
    plugin = lookup_loader.get(name, loader=loader, templar=Templar(loader, variables))
    # On a host, Ansible has not found the project's ansible.cfg by itself.
    for spec in constants.config.get_configuration_definitions("lookup", plugin._load_name).values():
        for v in configured(spec):
            spec["default"] = v
    return plugin
