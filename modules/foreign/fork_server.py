"""Keeps Ansible's library loaded, and forks for each module. No module runs in this process itself.

A request is one JSON message on descriptor 3, with the module's three streams. The first answer is its process
ID, on which it waits for "go", and the second its exit code.
The server ends in place of an answer if a fresh interpreter would differ from it.
"""

from __future__ import annotations

import array
import contextlib
import importlib
import json
import os
import runpy
import site
import socket
import sys
import time
import zipfile
import zipimport
from types import CodeType
from typing import Any

LONGEST_REQUEST = 1 << 17
STREAMS = 3

compiled: dict[bytes, CodeType] = {}
# The sources of the modules that are loaded here, by their names in an archive.
loaded: dict[str, bytes] = {}


def compile_once(path: str, source: bytes) -> CodeType:
    if source not in compiled:
        compiled[source] = compile(source, path, "exec", dont_inherit=True)
    return compiled[source]


def surroundings() -> list[tuple[int, int] | None]:
    """Returns what changes when a task installs a library, a locale or another Python."""
    places = [sys.executable, "/etc/ld.so.cache", "/usr/lib/locale/locale-archive", *sys.path]
    places += [*site.getsitepackages(), site.getusersitepackages()]
    states = [os.stat(place) if os.path.exists(place) else None for place in places]
    return [state and (state.st_ino, state.st_ctime_ns) for state in states]


def read(archive: str) -> dict[str, bytes]:
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist() if name.endswith(".py")}


def load_library(archive: str, sources: dict[str, bytes]) -> None:
    sys.path.insert(0, archive)
    importlib.import_module("ansible.module_utils.basic")
    sys.path.pop(0)
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") or ""
        if file.startswith(archive):
            name = os.path.relpath(file, archive)
            loaded[name] = sources[name]


def move_library(former: str, archive: str) -> None:
    """Has the loaded modules lie in this call's archive, so that they import the rest from there."""
    for module in list(sys.modules.values()):
        members = vars(module)
        if (members.get("__file__") or "").startswith(former):
            members["__file__"] = members["__file__"].replace(former, archive)
            members.get("__path__", [])[:] = [path.replace(former, archive) for path in members.get("__path__", [])]
    sys.path_importer_cache.clear()


def become_module(request: dict[str, Any], streams: list[int]) -> None:
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["dir"])
    os.environ.update(request["env"])
    time.tzset()
    sys.argv[:] = [request["archive"]]


def serve(channel: socket.socket) -> str:
    """Returns only in a fork, with the archive that it is to run."""
    at_start = surroundings()
    first = ""
    while True:
        message, ancillary, _, _ = channel.recvmsg(LONGEST_REQUEST, socket.CMSG_SPACE(4 * STREAMS))
        if not message or surroundings() != at_start:
            sys.exit()
        request = json.loads(message)
        streams = list(array.array("i", ancillary[0][2]))
        archive: str = request["archive"]
        sources = read(archive)
        if any(sources.get(name) != source for name, source in loaded.items()):
            sys.exit()
        for name, source in sources.items():
            # A file that does not compile fails the module, if that comes to import it.
            with contextlib.suppress(SyntaxError, ValueError):
                compile_once(os.path.join(archive, name), source)
        if not first:
            first = archive
            load_library(archive, sources)
        child = os.fork()
        if child == 0:
            os.setsid()
            channel.send(b"%d" % os.getpid())
            if channel.recv(2) != b"go":
                os._exit(1)
            channel.close()
            move_library(first, archive)
            become_module(request, streams)
            return archive
        for stream in streams:
            os.close(stream)
        status = os.waitpid(child, 0)[1]
        channel.send(b"%d" % (-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)))


sys.path[:] = filter(None, sys.path)
vars(zipimport)["_compile_source"] = compile_once
runpy.run_path(serve(socket.socket(fileno=3)), run_name="__main__")
