"""What Ansible hands to an action plugin: its task, play context, loader and connection."""

import copy
import os
from typing import Any

from ansible.errors import AnsibleFileNotFound
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import shell_loader

from .guards import found
from .stand_in import Reader
from .wire import ask


class Part:
    """Holds the attributes that Krikri gives. Any other is one that only Ansible's own process has."""

    def __init__(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"the action plugin reaches for '{name}' of its {type(self).__name__}, which only a control machine"
            " that runs Ansible has. Do that work with modules"
        )


class Role(Part):
    def get_name(self, include_role_fqcn: bool = True) -> str:
        return str(self._role_name)


class Task(Part):
    args: dict[str, Any]

    def copy(self, exclude_parent: bool = False, exclude_tasks: bool = False) -> "Task":
        other = Task(**self.__dict__)
        other.args = copy.copy(self.args)
        return other

    def get_search_path(self) -> list[str]:
        return list(self._search_path)

    def get_name(self, include_role_fqcn: bool = True) -> str:
        name = str(self.name or self.action)
        return f"{self._role.get_name()} : {name}" if self._role else name

    def get_path(self) -> str:
        return str(self._path)


class PlayContext(Part):
    pass


class Become(Part):
    def get_option(self, name: str, hostvars: Any = None) -> Any:
        return {"become_user": self.user}[name]


class Loader(Reader, DataLoader):  # type: ignore[misc]
    """Finds and reads the control machine's files through Krikri."""

    def __init__(self, basedir: str) -> None:
        super().__init__()
        self._basedir = basedir

    def _get_file_contents(self, path: Any) -> tuple[bytes, bool]:
        with open(self.get_real_file(path), "rb") as file:
            return file.read(), True

    def get_real_file(self, file_path: Any, decrypt: bool = True) -> str:
        path = ask("readable", self.path_dwim(os.fsdecode(file_path)), not decrypt)
        if path is None:
            raise AnsibleFileNotFound(file_name=file_path)
        return str(path)

    def cleanup_tmp_file(self, file_path: Any) -> None:
        """Krikri removes all temporary files when the action ends."""

    def load(self, data: Any, *args: Any, **kwargs: Any) -> Any:
        return ask("yaml", os.fsdecode(data))

    def load_from_file(self, file_name: Any, *args: Any, **kwargs: Any) -> Any:
        return self.load(self.get_text_file_contents(file_name))

    def path_dwim_relative(self, path: str, dirname: str, source: str, is_role: bool = False) -> str:
        if source.startswith(("/", "~")):
            return os.path.normpath(os.path.expanduser(source))
        return str(ask("search", [path], dirname, source, False) or self.path_dwim(source))

    def path_dwim_relative_stack(self, paths: list[str], dirname: str, source: str, is_role: bool = False) -> str:
        return str(ask("search", paths, dirname, source, True))


class Connection(Part):
    """Leads to the host on which this process runs."""

    has_native_async = False
    always_pipeline_modules = False
    allow_executable = True
    connected = True
    socket_path = None

    def __init__(self, transport: str, become: Become | None, play_context: PlayContext) -> None:
        super().__init__(transport=transport, _load_name=transport, _play_context=play_context)
        self.become = become
        self._remote_is_local = transport == "local"
        self._shell = shell_loader.get("sh")
        self._shell.tmpdir = None

    def get_option(self, name: str, hostvars: Any = None) -> Any:
        context = self._play_context
        return {"host": context.remote_addr, "remote_addr": context.remote_addr, "remote_user": context.remote_user}[name]

    def exec_command(self, cmd: str, in_data: Any = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        code, out, err = ask("command", cmd, os.fsdecode(in_data or ""), bool(sudoable and self.become))
        return code, os.fsencode(out), os.fsencode(err)

    def put_file(self, in_path: Any, out_path: Any) -> None:
        source = os.fsdecode(in_path)
        ask("put", found(ask("readable", source), source), os.fsdecode(out_path))

    def fetch_file(self, in_path: Any, out_path: Any) -> None:
        with open(out_path, "wb") as file:
            file.write(ask("get", os.fsdecode(in_path)))

    def reset(self) -> None:
        """There is no connection to make anew."""

    close = reset
