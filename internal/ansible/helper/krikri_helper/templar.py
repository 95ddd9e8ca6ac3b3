"""What plugins take for Ansible's templar and Jinja's context. Krikri renders for both."""

import contextlib
import copy
import os
import sys
from collections import abc
from typing import Any, Callable, Dict, Iterator, List, Mapping, Optional

from .variables import Variables, split
from .wire import ask, is_trusted, trust

# The settings that shape a rendering. Each is an attribute of Jinja's environment too.
SETTINGS = (
    "block_start_string",
    "block_end_string",
    "variable_start_string",
    "variable_end_string",
    "comment_start_string",
    "comment_end_string",
    "trim_blocks",
    "lstrip_blocks",
    "newline_sequence",
)


def folders(searchpath: Any) -> List[str]:
    if isinstance(searchpath, (str, os.PathLike)):
        return [os.fspath(searchpath)]
    return [folder for each in searchpath for folder in folders(each)]


class Templar:
    def __init__(self, loader: Any = None, variables: Optional[Mapping[str, Any]] = None) -> None:
        self._loader = loader
        self.available_variables: Mapping[str, Any] = {} if variables is None else variables
        self._overrides: Dict[str, Any] = {}
        self._searchpath: List[str] = []
        self._environment: Any = None

    @property
    def _available_variables(self) -> Mapping[str, Any]:
        return self.available_variables

    @_available_variables.setter
    def _available_variables(self, variables: Mapping[str, Any]) -> None:
        self.available_variables = variables

    @property
    def basedir(self) -> str:
        return str(Variables()["playbook_dir"])

    @property
    def environment(self) -> Any:
        if self._environment is None:
            import jinja2

            self._environment = Context().environment
            self._environment.loader = jinja2.FileSystemLoader(self._searchpath)
        return self._environment

    def _folders(self) -> List[str]:
        return self._searchpath if self._environment is None else folders(self._environment.loader.searchpath)

    def evaluate(self, verb: str, subject: Any, *more: Any) -> Any:
        return ask(verb, subject, *split(self.available_variables), *more)

    def template(
        self,
        variable: Any,
        convert_bare: bool = False,
        preserve_trailing_newlines: bool = True,
        escape_backslashes: bool = True,
        fail_on_undefined: Optional[bool] = True,
        overrides: Optional[Mapping[str, Any]] = None,
        **ignored_by_ansible: Any,
    ) -> Any:
        try:
            if not isinstance(variable, str) or not is_trusted(variable):
                return self.evaluate("template", variable)
            if convert_bare and not self.is_possibly_template(variable):
                return self.evaluate("expression", variable)
            settings = {**self._overrides, **(overrides or {})}
            result = self.evaluate("text", variable, settings, self._folders(), escape_backslashes)
        except sys.modules["ansible.errors"].AnsibleUndefinedVariable:
            if fail_on_undefined is False:
                return variable
            raise
        has_lost_newline = not preserve_trailing_newlines and variable.endswith("\n") and result != variable
        return result[:-1] if has_lost_newline and isinstance(result, str) and result.endswith("\n") else result

    def do_template(self, data: Any, *args: Any, **kwargs: Any) -> Any:
        return self.template(data, False, *args, **kwargs)

    def evaluate_expression(
        self, expression: str, local_variables: Optional[Mapping[str, Any]] = None, **kwargs: Any
    ) -> Any:
        own, inherits = split(self.available_variables)
        return ask("expression", expression, {**own, **(local_variables or {})}, inherits)

    def evaluate_conditional(self, conditional: Any) -> bool:
        return bool(self.evaluate("condition", conditional))

    def resolve_variable_expression(self, expression: str, local_variables: Optional[Mapping[str, Any]] = None) -> Any:
        return self.evaluate_expression(trust(expression), local_variables)

    def is_template(self, v: Any) -> bool:
        if isinstance(v, abc.Mapping):
            v = list(v.values())
        if isinstance(v, (list, tuple)):
            return any(map(self.is_template, v))
        return isinstance(v, str) and is_trusted(v) and self.is_possibly_template(v)

    def is_possibly_template(self, text: Any, *args: Any, **kwargs: Any) -> bool:
        return isinstance(text, str) and any(mark in text for mark in ("{{", "{%", "{#"))

    def copy_with_new_env(
        self, searchpath: Any = None, available_variables: Optional[Mapping[str, Any]] = None, **settings: Any
    ) -> "Templar":
        other = Templar(self._loader, self.available_variables if available_variables is None else available_variables)
        other._overrides = {**self._overrides, **{name: settings[name] for name in SETTINGS if name in settings}}
        other._searchpath = self._folders() if searchpath is None else folders(searchpath)
        return other

    @contextlib.contextmanager
    def set_temporary_context(self, **changes: Any) -> Iterator[None]:
        former = copy.copy(self.__dict__)
        self.__dict__.update(self.copy_with_new_env(**changes).__dict__)
        try:
            yield
        finally:
            self.__dict__.update(former)


class Plugins(Dict[str, Any]):
    """Jinja's own filters or tests, and by name all others that Krikri has."""

    def __init__(self, own: Mapping[str, Any], operator: str) -> None:
        super().__init__(own)
        self.operator = operator

    def __missing__(self, name: str) -> Callable[..., Any]:
        expression = trust(f"subject {self.operator} {name}(*args, **named)")

        def call(subject: Any, *args: Any, **named: Any) -> Any:
            return ask("expression", expression, {"subject": subject, "args": args, "named": named}, True)

        return call

    def get(self, name: str, default: Any = None) -> Any:
        return self[name]


class Template:
    """Krikri renders it, so that its result keeps its type as in Ansible."""

    def __init__(self, text: str, *args: Any, **kwargs: Any) -> None:
        self.text = trust(text)

    def render(self, *args: Any, **kwargs: Any) -> Any:
        return ask("template", self.text, dict(*args, **kwargs), False)


class Context(Variables):
    """What a filter or test that asks for Jinja's context is given."""

    name = None
    parent = vars = property(lambda self: self)

    def __init__(self) -> None:
        import jinja2

        super().__init__()
        self.environment: Any = jinja2.Environment()
        self.environment.filters = Plugins(self.environment.filters, "|")
        self.environment.tests = Plugins(self.environment.tests, "is")
        self.environment.from_string = Template
        self.eval_ctx = jinja2.nodes.EvalContext(self.environment)

    def resolve(self, name: str) -> Any:
        return self.get(name, self.environment.undefined(name=name))

    def get_all(self) -> "Context":
        return self
