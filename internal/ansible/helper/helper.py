"""Serves filter, test and lookup plugins to the agent: one JSON message a line, on descriptors 3 and 4."""
import collections.abc as abc
import contextlib
import datetime
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
import types

incoming, outgoing = os.fdopen(3, encoding="utf-8"), os.fdopen(4, "w", encoding="utf-8")
os.set_inheritable(3, False)
os.set_inheritable(4, False)
loaded = {}


def pack(v):
    """Every JSON object is one tag with its content, so keys keep their types."""
    if isinstance(v, str) and is_trusted(v):
        return {"trusted": v}
    if v is None or isinstance(v, (bool, int, float, str)):
        return v
    if isinstance(v, bytes):
        return {"bytes": v.hex()}
    if isinstance(v, datetime.date):
        return {"time": v.isoformat()}
    if isinstance(v, abc.Mapping):
        return {"dict": [[pack(key), pack(item)] for key, item in v.items()]}
    if isinstance(v, tuple):
        return {"tuple": [pack(item) for item in v]}
    if isinstance(v, (abc.Sequence, abc.Set, abc.Iterator, abc.MappingView)):
        return [pack(item) for item in v]
    raise TypeError("cannot keep a value of the type '%s' in a variable" % type(v).__name__)


def unpack(v):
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


def send(*message):
    outgoing.write(json.dumps(pack(list(message))) + "\n")
    outgoing.flush()


def serve():
    """Does what the agent asks, until it answers a question of ours."""
    for line in incoming:
        verb, *operands = unpack(json.loads(line))
        if verb in ("done", "failed"):
            return verb, operands[0]
        try:
            send("done", {"paths": set_paths, "has": has, "apply": apply, "lookup": lookup}[verb](*operands))
        except ModuleNotFoundError as error:
            send("failed", "%s. Install it for %s on this host, or beside Ansible where you publish" % (error, sys.executable))
        except Exception as error:
            send("failed", str(error) or type(error).__name__)
    os._exit(0)


def ask(*question):
    send(*question)
    verb, answer = serve()
    if verb == "failed":
        message, undefined = answer
        raise getattr(sys.modules["ansible.errors"], "AnsibleUndefinedVariable" if undefined else "AnsibleError")(message)
    return answer


def provide(name, path=(), **members):
    module = sys.modules.setdefault(name, types.ModuleType(name))
    module.__dict__.update(members, __path__=list(path))
    module.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
    parent, _, short = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], short, module)
    return module


class Moved:
    """Imports a module_utils that has moved under its former name."""

    targets = {}

    def find_spec(self, name, path=None, target=None):
        if any((former + ".").startswith(name + ".") for former in self.targets):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        if module.__name__ in self.targets:
            sys.modules[module.__name__] = importlib.import_module(self.targets[module.__name__])


def set_paths(whole, site, roots, module_utils, aliases):
    Moved.targets = aliases
    # The host's own libraries come first: those beside Ansible lack their compiled parts.
    if site and site not in sys.path:
        sys.path.append(site)
    if not whole:
        stand_in(site, roots, module_utils)
    elif "ansible" not in sys.modules:
        load_ansible(site, roots)
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, Moved)] + [Moved()]


def load_ansible(site, roots):
    global trust, is_trusted
    if sys.version_info < (3, 11):
        raise RuntimeError("it needs Ansible itself, and so Python 3.11, but this host has %d.%d" % sys.version_info[:2])
    sys.path.insert(0, site)
    import ansible

    sys.path.pop(0)
    from ansible.plugins.loader import init_plugin_loader
    from ansible.utils.display import Display

    Display().warning = lambda msg, *args, **kwargs: ask("warn", str(msg))
    init_plugin_loader([os.path.dirname(root) for root in roots])
    import ansible.template

    trust, is_trusted = ansible.template.trust_as_template, ansible.template.is_trusted_as_template
    ansible.template.Templar = Templar


def load(module, file):
    if file not in loaded:
        if module.startswith("ansible_collections."):
            loaded[file] = importlib.import_module(module)
        else:
            spec = importlib.util.spec_from_file_location(module.replace(".", "_"), file)
            sys.modules[spec.name] = fresh = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(fresh)
            loaded[file] = fresh
    return loaded[file]


def table(kind, module, file):
    if (kind, file) not in loaded:
        maker = getattr(load(module, file), kind.title() + "Module", None)
        loaded[kind, file] = getattr(maker(), kind + "s")() if maker else {}
    return loaded[kind, file]


def has(kind, module, file, name):
    return name in table(kind, module, file)


def apply(kind, module, file, name, args, named):
    function = table(kind, module, file)[name]
    wanted = getattr(getattr(function, "jinja_pass_arg", None), "name", None)
    if wanted:
        context = Context()
        args.insert(0, {"context": context, "environment": context.environment}.get(wanted, context.eval_ctx))
    return function(*args, **named)


def lookup(whole, module, file, name, terms, options):
    variables = Variables()
    if whole:
        from ansible.parsing.dataloader import DataLoader
        from ansible.plugins.loader import lookup_loader

        if "." not in name:
            lookup_loader.add_directory(os.path.dirname(file))
        loader = type("Loader", (Reader, DataLoader), {})()
        loader.set_basedir(variables["playbook_dir"])
        plugin = lookup_loader.get(name, loader=loader, templar=Templar(loader, variables))
    else:
        plugin = load(module, file).LookupModule(loader=Loader(), templar=Templar(None, variables))
        plugin._load_name = plugin.ansible_name = name
        plugin._documentation = getattr(load(module, file), "DOCUMENTATION", "")
    found = plugin.run(terms, variables=variables, **options)
    return found if isinstance(found, list) else [] if found is None else [found]
