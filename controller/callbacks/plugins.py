"""Runs a project's callback plugins with the operator's own ansible-core.

The controller sends one JSON message a line, as messages.go writes them, and waits for the
answer to each. The first says what to load, and each later one is a call. Ansible's own code
loads, configures and calls the plugins; this file only builds the objects that they are given.
"""

import copy
import json
import os
import sys
from typing import Any

Message = dict[str, Any]

MESSAGES = os.fdopen(3, encoding="utf-8")
ANSWERS = os.fdopen(4, "w", encoding="utf-8")


def answer(**fields: object) -> None:
    """Lets the controller go on, once all that the plugins have printed is out."""
    sys.stdout.flush()
    sys.stderr.flush()
    print(json.dumps(fields), file=ANSWERS, flush=True)


SITE = sys.argv.pop()
if SITE not in sys.path:
    sys.path.insert(0, SITE)

try:
    from ansible import _internal

    _internal.setup()

    from ansible import constants, context
    from ansible._internal._datatag._tags import Origin
    from ansible._internal._errors._error_utils import SourceContext
    from ansible.executor.stats import AggregateStats
    from ansible.executor.task_queue_manager import TaskQueueManager
    from ansible.executor.task_result import _RawTaskResult
    from ansible.inventory.manager import InventoryManager
    from ansible.module_utils._internal import _messages
    from ansible.parsing.dataloader import DataLoader
    from ansible.playbook import Playbook
    from ansible.playbook.block import Block
    from ansible.playbook.handler import Handler
    from ansible.playbook.handler_task_include import HandlerTaskInclude
    from ansible.playbook.included_file import IncludedFile
    from ansible.playbook.play import Play
    from ansible.playbook.role import Role
    from ansible.playbook.task import Task
    from ansible.playbook.task_include import TaskInclude
    from ansible.plugins.loader import callback_loader, init_plugin_loader
    from ansible.utils.context_objects import CLIArgs
    from ansible.utils.display import Display
    from ansible.vars.hostvars import HostVars
    from ansible.vars.manager import VariableManager
except Exception as error:  # noqa: BLE001
    answer(error=f"{sys.executable} cannot import ansible-core 2.19 from {SITE}: {error}")
    sys.exit()


class Run:
    """Ansible's objects for the run, as far as the controller has described it."""

    def __init__(self, setup: Message) -> None:
        self.loader = DataLoader()
        self.inventory = InventoryManager(self.loader, parse=False)
        self.variables = VariableManager(self.loader, self.inventory)
        self.variables.extra_vars.update(setup["extra_vars"])
        # This gives the variable manager its hostvars.
        HostVars(self.inventory, self.variables, self.loader)
        self.outlines: list[Message] = setup["plays"]
        self.plays = [self.outlined_play(outline) for outline in self.outlines]
        self.play = Play()
        # The last task is kept with its description, since its results follow it.
        self.last_task: tuple[Message, Any] = ({}, None)

    def host(self, name: str) -> Any:
        if name not in self.inventory.hosts:
            self.inventory.add_host(name)
        return self.inventory.hosts[name]

    def playbook(self, file: str) -> Any:
        playbook = Playbook(self.loader)
        playbook._file_name = file
        playbook._basedir = os.path.dirname(os.path.abspath(file))
        playbook._entries = [play for play, outline in zip(self.plays, self.outlines) if outline["playbook"] == file]
        return playbook

    def outlined_play(self, outline: Message) -> Any:
        play = Play()
        self.place(play, outline)
        play.hosts = outline["patterns"]
        play.vars = outline["vars"]
        block = Block(play=play)
        block.block = [Task(block=block) for _ in outline["tasks"]]
        for task, written in zip(block.block, outline["tasks"]):
            task.name = written["name"]
            task.action = written["action"]
        play.tasks = [block]
        return play

    def begin_play(self, described: Message) -> None:
        for group, members in described["groups"].items():
            self.inventory.add_group(group)
            for member in members:
                self.inventory.add_host(member, group)
        for name, variables in described["hosts"].items():
            self.host(name).vars.update(variables)
        self.inventory.reconcile_inventory()
        self.loader.set_basedir(self.outlines[described["index"]]["folder"])
        self.play = self.plays[described["index"]]
        self.play._uuid = described["id"]
        self.play.name = described["name"]
        self.play.hosts = described["patterns"]
        self.play.strategy = described["strategy"]
        self.play.check_mode = described["check"]

    def place(self, subject: Any, described: Message) -> None:
        """Gives a play or a task its name and its place in the project."""
        subject._loader = self.loader
        subject._variable_manager = self.variables
        subject._origin = origin_of(described)
        subject.name = described["name"]

    def task(self, described: Message) -> Any:
        if described == self.last_task[0]:
            return self.last_task[1]
        role = self.role(described["role"]) if described["role"] else None
        task = task_class(described)(block=Block(play=self.play, role=role), role=role)
        self.place(task, described)
        task._uuid = described["id"]
        task.check_mode = described["check"]
        task.action = described["action"]
        # Later releases of ansible-core make a property of the first name, over the second.
        vars(task).update(resolved_action=described["module"], _resolved_action=described["module"])
        task.args = described["args"]
        task.tags = described["tags"]
        task.loop = described["loop"]
        task.no_log = described["no_log"]
        task._ds = {"name": task.name, task.action: task.args}
        self.last_task = (described, task)
        return task

    def role(self, described: Message) -> Any:
        role = Role(play=self.play)
        role._role_name = described["name"]
        role._role_collection = described["collection"]
        role._role_path = described["path"]
        return role

    def result(self, message: Message) -> Any:
        described = message["result"]
        task = copy.copy(self.task(message["task"]))
        task.no_log = described["no_log"]
        task.ignore_errors = described["ignored"]
        task.delegate_to = described["delegate"]
        if described["looped"] and not task.loop:
            task.loop = "(not in the report)"
        data = with_summaries(described["data"], described["error"])
        return _RawTaskResult(self.host(message["host"]), task, data, task.dump_attrs())

    def included(self, message: Message) -> Any:
        described = message["included"]
        label = described["label"]
        variables = {} if label is None else {"item": label, "ansible_loop_var": "item"}
        included = IncludedFile(described["name"], {}, variables, self.task(message["task"]))
        included._hosts = [self.host(name) for name in described["hosts"]]
        return included

    def arguments(self, message: Message) -> tuple[list[Any], Message]:
        """Returns what Ansible gives a message's method, by position and by name."""
        method = message["method"]
        if "play" in message:
            self.begin_play(message["play"])
        if method == "v2_playbook_on_start":
            return [self.playbook(message["playbook"])], {}
        if method == "v2_playbook_on_play_start":
            return [self.play], {}
        if method == "v2_playbook_on_task_start":
            return [self.task(message["task"])], {"is_conditional": False}
        if method == "v2_playbook_on_handler_task_start":
            return [self.task(message["task"])], {}
        if method == "v2_playbook_on_notify":
            return [self.task(message["task"]), self.host(message["host"])], {}
        if method == "v2_runner_on_start":
            return [self.host(message["host"]), self.task(message["task"])], {}
        if method == "v2_playbook_on_include":
            return [self.included(message)], {}
        if method == "v2_playbook_on_stats":
            return [stats_of(message["stats"])], {}
        if method == "v2_runner_on_failed":
            return [self.result(message)], {"ignore_errors": message["result"]["ignored"]}
        if "result" in message:
            return [self.result(message)], {}
        return [], {}


def task_class(described: Message) -> Any:
    if described["action"] in constants._ACTION_ALL_INCLUDES:
        return HandlerTaskInclude if described["handler"] else TaskInclude
    return Handler if described["handler"] else Task


def origin_of(described: Message) -> Any:
    if not os.path.isabs(described["file"]):
        return None
    return Origin(path=described["file"], line_num=described["line"], col_num=described["column"])


def with_summaries(data: Message, error: Message | None) -> Message:
    """Gives a result's error and warnings the types that Ansible has for them."""
    data.pop("exception", None)
    if error is not None:
        origin = origin_of(error)
        source = str(SourceContext.from_origin(origin)) if origin else None
        event = _messages.Event(msg=error["message"], formatted_source_context=source)
        data["exception"] = _messages.ErrorSummary(event=event)
    for key, summary in ("warnings", _messages.WarningSummary), ("deprecations", _messages.DeprecationSummary):
        if isinstance(data.get(key), list):
            texts = [each.get("msg") if isinstance(each, dict) else each for each in data[key]]
            data[key] = [summary(event=_messages.Event(msg=str(text))) for text in texts]
    return data


def stats_of(described: Message) -> Any:
    stats = AggregateStats()
    for host, counts in described["hosts"].items():
        stats.processed[host] = 1
        for name, count in counts.items():
            if count:
                getattr(stats, "dark" if name == "unreachable" else name)[host] = count
    stats.custom = described["custom"]
    return stats


def load(setup: Message) -> tuple[Run, Any]:
    """Returns the run, and the task queue manager that holds its callbacks."""
    Display().verbosity = setup["flags"]["verbosity"]
    constants.CALLBACKS_ENABLED = setup["enabled"]
    # The controller has read group_vars and host_vars, which may be in a vault.
    constants.VARIABLE_PLUGINS_ENABLED = []
    # It has also judged the names of the groups.
    constants.TRANSFORM_INVALID_GROUP_CHARS = "ignore"
    init_plugin_loader(setup["collections"])
    for folder in setup["folders"]:
        callback_loader.add_directory(folder)
    # The variable manager would load the files of --extra-vars, so the flags are set after it is made.
    run = Run(setup)
    context.CLIARGS = CLIArgs(setup["flags"])
    manager = TaskQueueManager(run.inventory, run.variables, run.loader, {}, setup["stdout"] or "ansible.builtin.default")
    manager.load_callbacks()
    if not setup["stdout"]:
        # Ansible insists on a stdout callback, and puts it first. The controller prints the run.
        del manager._callback_plugins[0]
    return run, manager


def main() -> None:
    for stream in MESSAGES, ANSWERS:
        os.set_inheritable(stream.fileno(), False)
    try:
        run, manager = load(json.loads(MESSAGES.readline()))
    except Exception as error:  # noqa: BLE001
        answer(error=str(error))
        return
    answer(loaded=len(manager._callback_plugins))
    for line in MESSAGES:
        message = json.loads(line)
        try:
            positional, named = run.arguments(message)
            manager.send_callback(message["method"], *positional, **named)
        except Exception as error:  # noqa: BLE001
            # Ansible itself warns of what a plugin raises, but for a failed assertion.
            Display().warning(f"Callback dispatch {message['method']!r} failed: {error!r}")
        answer()


main()
