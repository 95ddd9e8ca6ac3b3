"""The conversation with Krikri: one JSON message a line, on descriptors 3 and 4.

Either side may ask while it answers, so the calls nest.
"""

import datetime
import json
import os
import sys
from collections import abc
from typing import Any, Callable, Dict, Tuple

incoming = os.fdopen(3, encoding="utf-8")
outgoing = os.fdopen(4, "w", encoding="utf-8")
os.set_inheritable(3, False)
os.set_inheritable(4, False)

# A handler returns this if another process has sent its answer.
ANSWERED = object()


class Trusted(str):
    """Text that the author wrote, or that a plugin vouches for. No other is rendered."""

    def __reduce__(self) -> Tuple[Any, ...]:
        return str, (str(self),)


class State:
    """What changes while the process lives."""

    handlers: Dict[str, Callable[..., Any]] = {}
    # The request that is being answered.
    verb = ""
    # Ansible's own functions replace these two once it is loaded.
    trust: Callable[[str], str] = Trusted
    is_trusted: Callable[[Any], bool] = lambda text: isinstance(text, Trusted)


def trust(text: str) -> str:
    return State.trust(text)


def is_trusted(text: Any) -> bool:
    return State.is_trusted(text)


class Secret:
    """A value that Krikri is to keep secret."""

    def __init__(self, content: Any) -> None:
        self.content = content


def pack(v: Any) -> Any:
    """Every JSON object is one tag with its content, so keys keep their types."""
    if isinstance(v, str) and is_trusted(v):
        return {"trusted": v}
    if v is None or isinstance(v, (bool, int, float, str)):
        return v
    if isinstance(v, Secret):
        return {"secret": pack(v.content)}
    if isinstance(v, bytes):
        return {"bytes": v.hex()}
    if isinstance(v, datetime.date):
        return {"time": v.isoformat()}
    if isinstance(v, abc.Mapping):
        return {"dict": [[pack(key), pack(item)] for key, item in v.items()]}
    if isinstance(v, tuple):
        return {"tuple": [pack(item) for item in v]}
    if isinstance(v, (abc.Sequence, abc.Set, abc.Iterator, abc.ValuesView)):
        return [pack(item) for item in v]
    raise TypeError(f"cannot keep a value of the type '{type(v).__name__}' in a variable")


def unpack(v: Any) -> Any:
    if isinstance(v, list):
        return [unpack(item) for item in v]
    if not isinstance(v, dict):
        return v
    ((tag, content),) = v.items()
    if tag == "dict":
        return {unpack(key): unpack(item) for key, item in content}
    if tag == "trusted":
        return trust(content)
    if tag == "time":
        return (datetime.datetime if "T" in content else datetime.date).fromisoformat(content)
    return bytes.fromhex(content) if tag == "bytes" else tuple(unpack(content))


def send(*message: Any) -> None:
    outgoing.write(json.dumps(pack(list(message))) + "\n")
    outgoing.flush()


def describe(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"{error}. Install it for {sys.executable} on this host, or beside Ansible where you publish"
    return str(error) or type(error).__name__


def answer(handler: Callable[..., Any], *operands: Any) -> None:
    try:
        result = handler(*operands)
        if result is not ANSWERED:
            send("done", result)
    except Exception as error:
        send("failed", describe(error))


def serve() -> Tuple[str, Any]:
    """Does what Krikri asks, until it answers a question of ours."""
    outer = State.verb
    for line in incoming:
        verb, *operands = unpack(json.loads(line))
        if verb in ("done", "failed"):
            return verb, operands[0]
        State.verb = verb
        answer(State.handlers[verb], *operands)
        State.verb = outer
    os._exit(0)


def ask(*question: Any) -> Any:
    send(*question)
    verb, reply = serve()
    if verb == "failed":
        message, is_undefined = reply
        errors = sys.modules["ansible.errors"]
        raise (errors.AnsibleUndefinedVariable if is_undefined else errors.AnsibleError)(message)
    return reply
