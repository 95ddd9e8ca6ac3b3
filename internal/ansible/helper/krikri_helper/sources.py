"""Runs inventory and vars plugins on the operator's machine, within its own Ansible."""

import os
from typing import Any

from ansible._internal._datatag._tags import Origin
from ansible.errors import AnsibleError
from ansible.inventory.data import InventoryData
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.inventory.manager import _InventoryDataWrapper
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultSecret
from ansible.plugins import loader as loaders
from ansible.utils.vars import load_extra_vars
from ansible.vars import plugins as vars_plugins

from . import secrecy

PRIORITY = "ansible_group_priority"

secrecy.watch()
loader = DataLoader()
# The loader opens no file unless it has a password, though it never uses this one.
loader.set_vault_secrets([("default", VaultSecret(b"unused"))])


def open_project(folders: list[str], extra_vars: dict[str, Any]) -> None:
    for folder in folders:
        loaders.add_all_plugin_dirs(folder)
    if folders:
        loader.set_basedir(folders[0])
    load_extra_vars.extra_vars = extra_vars


class Inventory(InventoryData):  # type: ignore[misc]
    """Starts with what earlier sources have said, and tells what a plugin adds to that."""

    def __init__(self, earlier: dict[str, Any]) -> None:
        self.assigned: set[tuple[str, str]] = set()
        super().__init__()
        self.earlier_hosts: dict[str, dict[str, Any]] = earlier["hosts"]
        self.earlier_groups: dict[str, dict[str, Any]] = earlier["groups"]
        for name, variables in self.earlier_hosts.items():
            self.hosts[name] = Host(name)
            self.hosts[name].vars = dict(variables)
        for name, group in self.earlier_groups.items():
            self.groups.setdefault(name, Group(name)).vars = dict(group["vars"])
            self.groups[name].set_priority(self.groups[name].vars.pop(PRIORITY, 1))
        for name, group in self.earlier_groups.items():
            for child in group["children"]:
                self.groups[name].add_child_group(self.groups[child])
            for member in group["hosts"]:
                self.groups[name].add_host(self.hosts[member])

    def set_variable(self, entity: str, varname: str, value: Any) -> None:
        super().set_variable(entity, varname, value)
        self.assigned.add((entity, varname))

    def new_variables(self, entity: Any, earlier: dict[str, Any]) -> dict[str, Any]:
        return {
            name: secrecy.marked(v)
            for name, v in entity.vars.items()
            if name not in earlier or v is not earlier[name] or (entity.name, name) in self.assigned
        }

    def describe(self, group: Any) -> dict[str, Any]:
        earlier = self.earlier_groups.get(group.name, {"vars": {}})
        variables = self.new_variables(group, earlier["vars"])
        if group.priority != 1:
            variables[PRIORITY] = group.priority
        return {
            "hosts": [host.name for host in group.hosts],
            "children": [child.name for child in group.child_groups],
            "vars": variables,
        }

    def additions(self) -> dict[str, Any]:
        for name in self.earlier_hosts.keys() - self.hosts.keys():
            raise AnsibleError(f"it removes the host '{name}', which an earlier source names. Remove it there")
        return {
            "hosts": {name: self.new_variables(host, self.earlier_hosts.get(name, {})) for name, host in self.hosts.items()},
            "groups": {name: self.describe(group) for name, group in self.groups.items()},
        }


def parse_inventory(name: str, source: str, uses_cache: bool, earlier: dict[str, Any]) -> dict[str, Any] | None:
    """Returns what a plugin adds to the inventory, or None if the source is not for it."""
    plugin = loaders.inventory_loader.get(name)
    if plugin is None:
        raise AnsibleError(f"inventory config '{source}' specifies unknown plugin '{name}'")
    if not plugin.verify_file(source):
        return None
    secrecy.names.update(earlier["secret names"])
    secrecy.texts.update(earlier["secret texts"])
    inventory = Inventory(earlier)
    inventory.current_source = source
    origin = Origin(description=f"<inventory plugin '{name}' with source '{source}'>")
    plugin.parse(_InventoryDataWrapper(inventory, target_plugin=plugin, origin=origin), loader, source, cache=uses_cache)
    if getattr(plugin, "_cache", None) is not None:
        plugin.update_cache_if_changed()
    return inventory.additions()


class Known:
    """The inventory that vars plugins are asked about."""

    inventory: Inventory


def list_vars_plugins(enabled: list[str], inventory: dict[str, Any]) -> list[str]:
    """Returns the plugins that run, in their order."""
    Known.inventory = Inventory(inventory)
    Known.inventory.reconcile_inventory()
    vars_plugins._prime_vars_loader()
    for name in enabled:
        if loaders.vars_loader.get(name) is None:
            raise AnsibleError(f"vars_plugins_enabled names '{name}', which is not installed")
    return [name for name in list(loaders.vars_loader._plugin_instance_cache) if loaders.vars_loader.get(name)]


def get_vars(name: str, folder: str, groups: list[str], host: str, host_vars: dict[str, Any]) -> Any:
    """Returns a plugin's variables for a host in some groups or, with no host, for those groups."""
    known = Known.inventory
    # A run may add hosts and groups, and put a host in more of them.
    entities = [known.groups.get(group) or Group(group) for group in groups]
    if host:
        entity = Host(host)
        entity.vars = host_vars
        entity.groups = [known.groups["all"], *entities]
        entities = [entity]
    found = vars_plugins.get_plugin_vars(loader, loaders.vars_loader.get(name), os.path.normpath(folder), entities)
    return secrecy.opened(found)
