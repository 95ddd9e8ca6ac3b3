"""Answers Krikri's requests until it hangs up."""

import importlib
from typing import Any, Callable

from . import loading, templating, wire


def later(module: str, function: str) -> Callable[..., Any]:
    """Returns a function of a module that cannot be imported before Ansible is."""
    return lambda *operands: getattr(importlib.import_module("." + module, __package__), function)(*operands)


def main() -> None:
    wire.State.handlers = {
        "paths": loading.set_paths,
        "has": templating.has,
        "apply": templating.apply,
        "lookup": templating.lookup,
        "act": later("action", "act"),
        "ansible": loading.load_ansible,
        "project": later("sources", "open_project"),
        "inventory": later("sources", "parse_inventory"),
        "vars plugins": later("sources", "list_vars_plugins"),
        "vars": later("sources", "get_vars"),
    }
    wire.serve()
