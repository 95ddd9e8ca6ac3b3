"""A task's variables, which Krikri evaluates when they are read."""

from typing import Any, Dict, Iterator, Mapping, MutableMapping, Optional, Tuple

from .wire import ask, trust


class Variables(MutableMapping[str, Any]):
    """The task's variables, under those that the plugin has set."""

    def __init__(self, own: Optional[Mapping[str, Any]] = None) -> None:
        self.own = dict(own or {})

    def read(self, name: str) -> Any:
        for found in ask("variable", name):
            return found
        raise KeyError(name)

    def __getitem__(self, name: str) -> Any:
        return self.own[name] if name in self.own else self.read(name)

    def __setitem__(self, name: str, v: Any) -> None:
        self.own[name] = v

    def __delitem__(self, name: str) -> None:
        del self.own[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(ask("names") + list(self.own)))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __contains__(self, name: object) -> bool:
        return name in self.own or bool(ask("defined", name))

    def __bool__(self) -> bool:
        return True

    def copy(self) -> "Variables":
        return Variables(self.own)

    def __copy__(self) -> "Variables":
        return self.copy()

    def __deepcopy__(self, memo: Any) -> "Variables":
        return self.copy()

    def __or__(self, more: Mapping[str, Any]) -> "Variables":
        joined = self.copy()
        joined.update(more)
        return joined


class Listed(str):
    """A name that comes from going through all variables, as dict() does."""


def reference(name: str) -> str:
    return "{{ " + name + " }}"


class TaskVariables(Variables):
    """The variables of an action, which may change what it has read, or copy them all.

    To copy all is not to use each, so a variable is then not rendered, as in Ansible.
    """

    # Plugins ask whether it is a dict.
    __class__ = property(lambda self: dict)

    def __init__(self, own: Optional[Mapping[str, Any]] = None, seen: Optional[Dict[str, Any]] = None) -> None:
        super().__init__(own)
        self.seen = {} if seen is None else seen

    def read(self, name: str) -> Any:
        if name in self.seen:
            return self.seen[name]
        if isinstance(name, Listed):
            return next(iter(ask("stored variable", name)), trust(reference(name)))
        if name == "vars":
            self.seen[name] = TaskVariables(seen=self.seen)
        elif name == "hostvars":
            self.seen[name] = Hosts()
        else:
            self.seen[name] = super().read(name)
        return self.seen[name]

    def __iter__(self) -> Iterator[str]:
        return map(Listed, super().__iter__())

    def copy(self) -> "TaskVariables":
        return TaskVariables(self.own, self.seen)


class Hosts(Mapping[str, Any]):
    """hostvars, or with a name one host within it. Only what is read is evaluated."""

    def __init__(self, host: Optional[str] = None) -> None:
        self.host = host

    def evaluate(self, expression: str, key: object = None) -> Any:
        subject = "hostvars" if self.host is None else "hostvars[_host]"
        return ask("expression", trust(expression.format(subject)), {"_host": self.host, "_key": key}, True)

    def __contains__(self, key: object) -> bool:
        return bool(self.evaluate("{}[_key] is defined", key))

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        return Hosts(key) if self.host is None else self.evaluate("{}[_key]", key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.evaluate("{} | list"))

    def __len__(self) -> int:
        return len(list(iter(self)))


def split(variables: Mapping[str, Any]) -> Tuple[Dict[str, Any], bool]:
    """Returns the variables that Krikri lacks, and whether the task's lie under them."""
    given = variables.own if isinstance(variables, Variables) else variables
    own = {name: v for name, v in given.items() if not is_the_tasks(name, v)}
    return own, isinstance(variables, Variables) or len(own) < len(given)


def is_the_tasks(name: str, v: Any) -> bool:
    if name in ("vars", "hostvars"):
        return isinstance(v, (Variables, Hosts, str))
    return isinstance(v, str) and v == reference(name)
