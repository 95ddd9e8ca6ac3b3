"""Makes Ansible, or its stand-in, importable, and loads the files of plugins."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import types
from typing import Any, Dict, List, Optional

from .stand_in import stand_in, warn
from .templar import Templar
from .wire import State, ask

loaded: Dict[str, types.ModuleType] = {}


class Moved(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports a module_utils that has moved under its former name."""

    def __init__(self, targets: Dict[str, str]) -> None:
        self.targets = targets

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[importlib.machinery.ModuleSpec]:
        if any((former + ".").startswith(name + ".") for former in self.targets):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        if module.__name__ in self.targets:
            sys.modules[module.__name__] = importlib.import_module(self.targets[module.__name__])


def set_paths(whole: bool, site: str, roots: List[str], module_utils: List[str], aliases: Dict[str, str]) -> None:
    # The host's own libraries come first: those beside Ansible lack their compiled parts.
    if site and site not in sys.path:
        sys.path.append(site)
    if not whole:
        stand_in(site, roots, module_utils)
    else:
        if "ansible" not in sys.modules:
            load_ansible(site, roots)
            vars(sys.modules["ansible.template"])["Templar"] = Templar
        own = sys.modules["ansible.module_utils"].__path__
        own.extend([folder for folder in module_utils if folder not in own])
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, Moved)] + [Moved(aliases)]


def load_ansible(site: str, roots: List[str]) -> None:
    if sys.hexversion < 0x030B0000:
        version = ".".join(map(str, sys.version_info[:2]))
        raise RuntimeError(f"it needs Ansible itself, and so Python 3.11, but this host has {version}")
    sys.path.insert(0, site)
    importlib.import_module("ansible")
    sys.path.pop(0)
    importlib.import_module("ansible.module_utils.common.yaml")
    separate_dumpers()
    from ansible.plugins.loader import init_plugin_loader
    from ansible.utils.display import Display

    Display().warning = warn
    Display().deprecated = deprecated
    init_plugin_loader([os.path.dirname(root) for root in roots])
    from ansible.template import is_trusted_as_template, trust_as_template

    State.trust = trust_as_template
    State.is_trusted = is_trusted_as_template


def separate_dumpers() -> None:
    """Without libyaml, Ansible's dumper derives from PyYAML's, and a plugin could not derive from both."""
    yaml = vars(importlib.import_module("yaml"))
    real = yaml["SafeDumper"]
    yaml["SafeDumper"] = type("SafeDumper", real.__bases__, {"__init__": real.__init__})
    importlib.import_module("ansible._internal._yaml._dumper")
    yaml["SafeDumper"] = real


def deprecated(msg: Any, *args: Any, **kwargs: Any) -> None:
    ask("deprecated", str(msg))


def load(module: str, file: str) -> types.ModuleType:
    if file not in loaded:
        loaded[file] = importlib.import_module(module) if module.startswith("ansible_collections.") else run(module, file)
    return loaded[file]


def run(module: str, file: str) -> types.ModuleType:
    # An action lies within Ansible's package, since it may import from there by a relative name.
    name = module if module.startswith("ansible.plugins.") else module.replace(".", "_")
    loader = importlib.machinery.SourceFileLoader(name, file)
    fresh = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader, origin=file))
    fresh.__file__ = file
    sys.modules[name] = fresh
    loader.exec_module(fresh)
    return fresh
