"""Runs an action plugin. The modules and built-in actions that it calls go through Krikri."""

import ctypes
import os
import shlex
import signal
import tempfile
from typing import Any

from ansible import constants
from ansible.errors import AnsibleAction, AnsibleConnectionFailure, AnsibleError
from ansible.plugins import loader as loaders
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from . import wire
from .guards import guard
from .loading import load
from .surroundings import Become, Connection, Loader, PlayContext, Role, Task
from .templar import Templar
from .variables import TaskVariables
from .wire import ask, trust

PR_SET_PDEATHSIG = 1


def request(action: Any, name: str, args: Any, in_background: bool) -> dict[str, Any]:
    """Describes a call of a module, as the plugin's task now has it."""
    task = action._task
    environment = {key: v for each in task.environment or () for key, v in action._templar.template(each).items()}
    return {
        "name": name,
        "args": args,
        "check": bool(task.check_mode),
        "diff": bool(task.diff),
        "no_log": bool(task.no_log),
        "become": bool(action._connection.become),
        "background": in_background,
        "environment": environment,
    }


class HostMethods:
    """Replaces those methods of ActionBase that would send code to the host."""

    _task: Any
    _connection: Any

    def _execute_module(
        self,
        module_name: str | None = None,
        module_args: dict[str, Any] | None = None,
        tmp: Any = None,
        task_vars: Any = None,
        persist_files: bool = False,
        delete_remote_tmp: Any = None,
        wrap_async: bool = False,
        ignore_unknown_opts: bool = False,
    ) -> Any:
        args = dict(self._task.args if module_args is None else module_args)
        if ignore_unknown_opts:
            # Ansible gives this option to stat, of which only the version for Windows has it.
            args.pop("get_size", None)
        return ask("module", request(self, module_name or self._task.action, args, bool(wrap_async)))

    def _low_level_execute_command(
        self,
        cmd: str,
        sudoable: bool = True,
        in_data: Any = None,
        executable: str | None = None,
        encoding_errors: Any = None,
        chdir: str | None = None,
    ) -> dict[str, Any]:
        if chdir:
            cmd = f"cd {chdir} && {cmd}"
        if executable:
            cmd = f"{executable} -c {shlex.quote(cmd)}"
        code, *streams = self._connection.exec_command(cmd, in_data, sudoable)
        out, err = map(os.fsdecode, streams)
        return {"rc": code, "stdout": out, "stdout_lines": out.splitlines(), "stderr": err, "stderr_lines": err.splitlines()}

    def _make_tmp_path(self, remote_user: Any = None) -> Any:
        self._connection._shell.tmpdir = ask("host folder")
        return self._connection._shell.tmpdir

    def _remove_tmp_path(self, tmp_path: Any, force: bool = False) -> None:
        """Krikri removes the folder when the action ends."""

    def _fixup_perms2(self, remote_paths: Any, remote_user: Any = None, execute: bool = True) -> Any:
        """What has been put on the host belongs to the task's user already."""
        return remote_paths

    def _remote_expand_user(self, path: str, sudoable: bool = True, pathsep: Any = None) -> Any:
        return ask("host home", path, bool(sudoable and self._connection.become)) if path.startswith("~") else path

    def _remote_file_exists(self, path: str) -> bool:
        return bool(self._execute_module("ansible.builtin.stat", {"path": path, "get_checksum": False})["stat"]["exists"])


class BuiltinAction(ActionBase):  # type: ignore[misc]
    """Stands for one of Ansible's own actions, which Krikri has natively."""

    def run(self, tmp: Any = None, task_vars: Any = None) -> Any:
        return ask("action", request(self, self._load_name, self._task.args, bool(self._task.async_val)))


class BuiltinLookup:
    """Stands for a lookup, which must run on the control machine."""

    def __init__(self, name: str) -> None:
        self.name = name

    def run(self, terms: Any, variables: Any = None, **options: Any) -> Any:
        operands = {"_name": self.name, "_terms": terms, "_options": options}
        return ask("expression", trust("query(_name, *_terms, **_options)"), operands, True)


def make_action(maker: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    action = maker(*args, **kwargs)
    action._load_name = action.ansible_name = name
    return action


def get_action(name: str, *args: Any, class_only: bool = False, collection_list: Any = None, **kwargs: Any) -> Any:
    source = ask("find action", name)
    if source is None:
        return None
    maker = load(*source).ActionModule if source else BuiltinAction
    return maker if class_only else make_action(maker, name, *args, **kwargs)


def redirect_ansible(settings: dict[str, Any], folder: str) -> None:
    """Has Ansible's own code turn to Krikri, and keep its temporary files in a folder."""
    for name, method in vars(HostMethods).items():
        if callable(method) and not name.startswith("__"):
            setattr(ActionBase, name, method)
    get_lookup = loaders.lookup_loader.get
    loaders.lookup_loader.get = lambda name, *args, **kwargs: (
        BuiltinLookup(name) if wire.State.verb == "act" else get_lookup(name, *args, **kwargs)
    )
    loaders.action_loader.get = get_action
    loaders.action_loader.has_plugin = lambda name, collection_list=None: ask("find action", name) is not None
    loaders.module_loader.has_plugin = lambda name, collection_list=None: ask("has module", name)
    vars(constants).update({name: v for name, v in settings.items() if v is not None}, DEFAULT_LOCAL_TMP=folder)
    tempfile.tempdir = folder


def run(maker: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Returns the plugin's result, or the exception that takes its place."""
    redirect_ansible(given["settings"], given["folder"])
    task = Task(**given["task"], _role=given["role"] and Role(**given["role"]))
    context = PlayContext(**given["context"])
    Display().verbosity = context.verbosity
    become = Become(user=context.become_user, name=context.become_method) if context.become else None
    connection = Connection(context.connection, become, context)
    loader = Loader(given["playbook_dir"])
    variables = TaskVariables()
    if given["is_release"]:
        guard([given["folder"]], given["is_control_machine"])
    try:
        action = make_action(maker, task.action, task, connection, context, loader, Templar(loader, variables), loaders)
        result = action.run(task_vars=variables)
        action.cleanup()
    except AnsibleConnectionFailure as error:
        return {"unreachable": str(error)}
    except AnsibleAction as error:
        return {"raised": str(error), "result": without_traceback(error.result)}
    except AnsibleError as error:
        return {"raised": str(error)}
    if not isinstance(result, dict):
        raise TypeError(f"the action plugin has returned a {type(result).__name__}, where a dict belongs")
    return {"result": without_traceback(result)}


def without_traceback(result: dict[str, Any]) -> dict[str, Any]:
    return {key: v for key, v in result.items() if key != "exception"}


def act(module: str, file: str, given: dict[str, Any]) -> object:
    """Runs the plugin in a fork, as Ansible does, so that no task sees what another has left."""
    maker = load(module, file).ActionModule
    child = os.fork()
    if child == 0:
        try:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            wire.answer(run, maker, given)
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code != 0:
        # The child may have died in the middle of a message, so the conversation cannot go on.
        os._exit(abs(code))
    return wire.ANSWERED
