"""Gives an action plugin the control machine's files and environment, though it runs on a host.

What it reads is asked of Krikri. What it would write or start there is refused, unless this host is the control
machine. These guards keep an honest plugin from a wrong result. They are no sandbox.
"""

import builtins
import errno
import functools
import io
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from .wire import State, ask

# The modules of the standard library that work on what their caller names. The others have files of their own.
PASSING = {"os", "posixpath", "genericpath", "pathlib", "glob", "shutil", "codecs", "configparser", "fileinput",
           "filecmp", "gzip", "tarfile", "zipfile", "subprocess", "collections", "_collections_abc", "contextlib"}  # fmt: skip
# These parts of Ansible look for code, which lies on this host.
LOADING = ("ansible.plugins.loader", "ansible.utils.collection_loader", "ansible.config", "ansible.utils.plugin_docs")
PLUGINS = ("ansible_collections.", "ansible.plugins.action.own_")
SYSTEM = ["/dev", "/proc/self"]
# A library finds this host's authorities here. To a plugin or to Ansible these are folders like any other.
AUTHORITIES = ["/etc/ssl", "/etc/pki"]

STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}
# The audit events that change a file, with the place of its path among their arguments.
CHANGES = {"os.mkdir": 0, "os.remove": 0, "os.rmdir": 0, "os.rename": 1, "os.chmod": 0, "os.chown": 0,
           "os.link": 1, "os.symlink": 1, "os.truncate": 0, "os.utime": 0, "shutil.rmtree": 0}  # fmt: skip
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


class Guarded:
    # The folders that are this host's for the plugin too. There are none until the guards are up.
    own_folders: list[str] = []


def caller() -> str:
    """Returns the module on whose behalf the current call is made, or "" if that is none of the plugin's."""
    if State.verb != "act":
        return ""
    found = ""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        name = str(frame.f_globals.get("__name__"))
        if name.startswith(("importlib", "_frozen_importlib", *LOADING)):
            return ""
        if not found and name != __name__ and name.partition(".")[0] not in PASSING:
            found = name
        frame = frame.f_back
    return "" if found.partition(".")[0] in sys.stdlib_module_names else found


def on_control_machine(path: Any) -> str:
    """Returns a path as text if it means a file of the control machine, and otherwise ""."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        return ""
    text = os.fsdecode(path)
    asker = "" if lies_in(text, Guarded.own_folders) else caller()
    is_library = not asker.startswith(("ansible", __package__ or ""))
    return "" if not asker or (is_library and lies_in(text, AUTHORITIES)) else text


def lies_in(path: str, folders: list[str]) -> bool:
    return any((os.path.normpath(path) + "/").startswith(folder + "/") for folder in folders)


def found(answer: Any, path: str) -> Any:
    if answer is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return answer


def redirect(owner: Any, name: str, there: Callable[..., Any]) -> None:
    """Has there answer the calls of a function whose first argument is a path of the control machine."""
    here = getattr(owner, name)

    @functools.wraps(here)
    def choose(*args: Any, **kwargs: Any) -> Any:
        path = on_control_machine(args[0]) if args and kwargs.get("dir_fd") is None else ""
        return there(here, path, *args, **kwargs) if path else here(*args, **kwargs)

    setattr(owner, name, choose)


def open_there(here: Callable[..., Any], path: str, given: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    is_read = not set(mode) & set("wax+")
    return here(found(ask("readable", path), path) if is_read else given, mode, *args, **kwargs)


def stat_there(here: Any, path: str, given: Any, follow_symlinks: bool = True, **kwargs: Any) -> os.stat_result:
    mode, uid, gid, size, time = found(ask("stat", path, follow_symlinks), path)
    return os.stat_result((mode, hash(path) & 0xFFFFFFFF, 0, 1, uid, gid, size, time, time, time))


def access_there(here: Any, path: str, given: Any, mode: int, **kwargs: Any) -> bool:
    status = ask("stat", path, True)
    return status is not None and (not mode & os.X_OK or bool(status[0] & 0o111))


def like(given: Any, text: str) -> str | bytes:
    return os.fsencode(text) if isinstance(given, bytes) else text


def guard_reading() -> None:
    redirect(builtins, "open", open_there)
    redirect(io, "open", open_there)
    redirect(os, "stat", stat_there)
    redirect(os, "lstat", lambda here, path, given, **kwargs: stat_there(here, path, given, False))
    redirect(os, "access", access_there)
    redirect(os, "listdir", lambda here, path, given: [like(given, name) for name in found(ask("list", path), path)])
    redirect(os, "scandir", lambda here, path, given: here(like(given, found(ask("folder", path), path))))
    redirect(os.path, "realpath", lambda here, path, given, **kwargs: like(given, ask("real path", path)))
    redirect(os.path, "expanduser", lambda here, path, given: like(given, ask("home", path)) if path[0] == "~" else given)
    getcwd = os.getcwd
    os.getcwd = lambda: ask("working folder") if caller() else getcwd()


def guard_environment(is_control_machine: bool) -> None:
    list_here: Any = type(os.environ).__iter__
    here: Any = type(os.environ).__getitem__

    def there(self: Any, name: str) -> Any:
        if not caller().startswith(PLUGINS):
            return here(self, name)
        text = ask("environment", name)
        if text is None:
            raise KeyError(name)
        return text

    def listed(self: Any) -> Any:
        if not is_control_machine and caller().startswith(PLUGINS):
            ask("refuse", "list the environment")
        return list_here(self)

    os.environ.__class__ = type("Environment", (type(os.environ),), {"__getitem__": there, "__iter__": listed})


def audit(event: str, args: tuple[Any, ...]) -> None:
    if event in STARTS and caller():
        ask("refuse", "start a program")
    path = ""
    if event == "open" and args[2] & WRITING:
        path = on_control_machine(args[0])
    elif event in CHANGES and not is_within_open_folder(event, args):
        path = on_control_machine(args[CHANGES[event]])
    if path:
        ask("refuse", "change " + path)


def is_within_open_folder(event: str, args: tuple[Any, ...]) -> bool:
    """shutil.rmtree removes by descriptor, and has been judged by its own event."""
    return event in ("os.remove", "os.rmdir") and args[1] != -1


def guard(folders: list[str], is_control_machine: bool) -> None:
    is_guarded = bool(Guarded.own_folders)
    Guarded.own_folders = folders + SYSTEM + sys.path
    if is_guarded:
        return
    guard_reading()
    guard_environment(is_control_machine)
    if not is_control_machine:
        sys.addaudithook(audit)
