"""Stands in for the few parts of Ansible that most filters, tests and lookups import."""

import importlib.machinery
import os
import sys
import types
from typing import Any, Callable, Dict, Iterable, List, Mapping, Optional, Tuple

from .templar import Templar
from .variables import Variables
from .wire import ask, is_trusted, trust


class AnsibleError(Exception):
    def __init__(self, message: Any = "", *args: Any, **kwargs: Any) -> None:
        super().__init__(message)
        self.message = str(message)


def error_class(name: str) -> Any:
    if not name.startswith("Ansible"):
        raise AttributeError(name)
    bases = (AnsibleError, TypeError) if "Type" in name else (AnsibleError,)
    return sys.modules["ansible.errors"].__dict__.setdefault(name, type(name, bases, {}))


def warn(msg: Any, *args: Any, **kwargs: Any) -> None:
    ask("warn", str(msg))


class Display:
    verbosity = 0
    warning = deprecated = error = staticmethod(warn)

    def display(self, *args: Any, **kwargs: Any) -> None:
        """A run's output has no place for a plugin's chatter."""

    v = vv = vvv = vvvv = vvvvv = vvvvvv = debug = verbose = display


class Reader:
    """Krikri reads the project's files, since only it has those of the vault."""

    def get_text_file_contents(self, path: Any, encoding: Optional[str] = None) -> str:
        return self._get_file_contents(path)[0].decode(encoding or "utf-8")

    def _get_file_contents(self, path: Any) -> Tuple[bytes, bool]:
        return ask("read", os.fsdecode(path)), True


class Loader(Reader):
    def get_basedir(self) -> str:
        return str(Variables()["playbook_dir"])

    def load_from_file(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        return ask("yaml", self.get_text_file_contents(path))

    def path_dwim(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.get_basedir(), os.path.expanduser(name)))

    def path_dwim_relative(self, path: str, subdir: str, name: str, is_role: bool = False) -> str:
        places = [os.path.join(path, subdir, name), os.path.join(path, name), os.path.join(subdir, name), name]
        places = [self.path_dwim(place) for place in places]
        return next(filter(os.path.exists, places), places[-1])


def as_path(text: str) -> str:
    return os.path.abspath(os.path.expanduser(os.path.expandvars(text)))


CONVERSIONS: Dict[str, Callable[[Any], Any]] = {
    "int": int,
    "integer": int,
    "float": float,
    "str": str,
    "string": str,
    "path": as_path,
}


def convert(v: Any, kind: str) -> Any:
    if v is None:
        return v
    if kind in ("bool", "boolean"):
        return str(v).lower() in ("1", "1.0", "true", "t", "yes", "y", "on")
    if kind == "list" and isinstance(v, str):
        return [item.strip() for item in v.split(",")]
    return CONVERSIONS[kind](v) if kind in CONVERSIONS else v


def configured(spec: Mapping[str, Any]) -> List[Any]:
    """Returns what ansible.cfg gives an option, the strongest last."""
    is_path = spec.get("type") == "path"
    return [v for entry in spec.get("ini", ()) for v in ask("setting", entry["section"], entry["key"], is_path)]


class LookupBase:
    _documentation = ""
    _load_name = ""

    def __init__(self, loader: Any = None, templar: Any = None, **kwargs: Any) -> None:
        self._loader = loader
        self._templar = templar
        self._display = Display()

    def set_options(self, task_keys: Any = None, var_options: Any = None, direct: Any = None) -> None:
        self._options: Dict[str, Any] = {}
        for name, spec in ((ask("yaml", self._documentation) or {}).get("options") or {}).items():
            given = [spec.get("default"), *configured(spec)]
            for place, names in (
                (os.environ, [entry["name"] for entry in spec.get("env", ())]),
                (var_options, [entry["name"] for entry in spec.get("vars", ())]),
                (direct, [*spec.get("aliases", []), name]),
            ):
                given += [place[key] for key in names if place is not None and key in place]
            self._options[name] = convert(given[-1], spec.get("type"))
            self._check_option(name, spec)

    def _check_option(self, name: str, spec: Mapping[str, Any]) -> None:
        v = self._options[name]
        if v is None and spec.get("required") and name not in ("_terms", "_raw", "_input"):
            raise AnsibleError(f"Required config '{name}' for '{self._load_name}' lookup plugin not provided.")
        items = v if isinstance(v, list) else [v]
        if v is not None and "choices" in spec and any(item not in spec["choices"] for item in items):
            raise AnsibleError(f"Invalid value {v!r} for config '{name}'.")

    def get_options(self, hostvars: Any = None) -> Dict[str, Any]:
        if not hasattr(self, "_options"):
            self.set_options(var_options=hostvars)
        return self._options

    def get_option(self, name: str, hostvars: Any = None) -> Any:
        return self.get_options(hostvars)[name]

    def has_option(self, name: str) -> bool:
        return name in self.get_options()

    def set_option(self, name: str, v: Any) -> None:
        self.get_options()[name] = v

    def get_basedir(self, variables: Mapping[str, Any]) -> Any:
        return variables.get("role_path") or variables["playbook_dir"]

    def find_file_in_search_path(self, variables: Any, subdir: str, needle: str, ignore_missing: bool = False) -> Any:
        return ask("find", subdir, needle)

    @staticmethod
    def _flatten(terms: Iterable[Any]) -> List[Any]:
        return [item for term in terms for item in (term if isinstance(term, (list, tuple)) else [term])]


def provide(name: str, path: Iterable[str] = (), **members: Any) -> None:
    module = sys.modules.setdefault(name, types.ModuleType(name))
    module.__dict__.update(members, __path__=list(path))
    module.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
    parent, _, short = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], short, module)


def stand_in(site: str, roots: List[str], module_utils: List[str]) -> None:
    provide("ansible", __file__=os.path.join(site or "/", "ansible", "__init__.py"))
    provide("ansible.module_utils", module_utils + ([os.path.join(site, "ansible", "module_utils")] if site else []))
    provide("ansible.errors", AnsibleError=AnsibleError, __getattr__=error_class)
    provide("ansible.plugins")
    provide("ansible.plugins.lookup", LookupBase=LookupBase)
    provide("ansible.template", Templar=Templar, trust_as_template=trust, is_trusted_as_template=is_trusted)
    provide("ansible.utils")
    provide("ansible.utils.display", Display=Display)
    provide(
        "ansible.utils.unsafe_proxy",
        AnsibleUnsafe=str,
        AnsibleUnsafeText=str,
        AnsibleUnsafeBytes=bytes,
        wrap_var=lambda v: v,
    )
    provide("ansible_collections", roots)
