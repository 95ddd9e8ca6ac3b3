# This continues templar.py. It stands in for the few parts of Ansible that most plugins import.


class AnsibleError(Exception):
    def __init__(self, message="", *args, **kwargs):
        super().__init__(message)
        self.message = str(message)


def error_class(name):
    if not name.startswith("Ansible"):
        raise AttributeError(name)
    bases = (AnsibleError, TypeError) if "Type" in name else (AnsibleError,)
    return sys.modules["ansible.errors"].__dict__.setdefault(name, type(name, bases, {}))


class Display:
    verbosity = 0

    def warning(self, msg, *args, **kwargs):
        ask("warn", str(msg))

    deprecated = error = warning

    def display(self, *args, **kwargs):
        """A run's output has no place for a plugin's chatter."""

    v = vv = vvv = vvvv = vvvvv = vvvvvv = debug = verbose = display


class Reader:
    """The agent reads the project's files, since only it has those of the vault."""

    def get_text_file_contents(self, path, encoding="utf-8"):
        return ask("read", os.fsdecode(path)).decode(encoding or "utf-8")

    def _get_file_contents(self, path):
        return ask("read", os.fsdecode(path)), True


class Loader(Reader):
    def get_basedir(self):
        return Variables()["playbook_dir"]

    def load_from_file(self, path, *args, **kwargs):
        return ask("yaml", self.get_text_file_contents(path))

    def path_dwim(self, name):
        return os.path.normpath(os.path.join(self.get_basedir(), os.path.expanduser(name)))

    def path_dwim_relative(self, path, subdir, name, is_role=False):
        places = [os.path.join(path, subdir, name), os.path.join(path, name), os.path.join(subdir, name), name]
        places = [self.path_dwim(place) for place in places]
        return next(filter(os.path.exists, places), places[-1])


def convert(v, kind):
    if v is None:
        return v
    if kind in ("bool", "boolean"):
        return str(v).lower() in ("1", "1.0", "true", "t", "yes", "y", "on")
    if kind == "list" and isinstance(v, str):
        return [item.strip() for item in v.split(",")]
    path = lambda text: os.path.abspath(os.path.expanduser(os.path.expandvars(text)))
    return {"int": int, "integer": int, "float": float, "str": str, "string": str, "path": path}.get(kind, lambda same: same)(v)


class LookupBase:
    _documentation = ""

    def __init__(self, loader=None, templar=None, **kwargs):
        self._loader, self._templar, self._display, self._options = loader, templar, Display(), None

    def set_options(self, task_keys=None, var_options=None, direct=None):
        self._options = {}
        for name, spec in ((ask("yaml", self._documentation) or {}).get("options") or {}).items():
            given = [spec.get("default")]
            for place, names in (
                (os.environ, [entry["name"] for entry in spec.get("env", ())]),
                (var_options, [entry["name"] for entry in spec.get("vars", ())]),
                (direct, spec.get("aliases", []) + [name]),
            ):
                given += [place[key] for key in names if place is not None and key in place]
            v = self._options[name] = convert(given[-1], spec.get("type"))
            if v is None and spec.get("required") and name not in ("_terms", "_raw", "_input"):
                raise AnsibleError("Required config '%s' for '%s' lookup plugin not provided." % (name, self._load_name))
            if v is not None and "choices" in spec and any(item not in spec["choices"] for item in (v if isinstance(v, list) else [v])):
                raise AnsibleError("Invalid value %r for config '%s'." % (v, name))

    def get_options(self, hostvars=None):
        if getattr(self, "_options", None) is None:
            self.set_options(var_options=hostvars)
        return self._options

    def get_option(self, name, hostvars=None):
        return self.get_options(hostvars)[name]

    def has_option(self, name):
        return name in self.get_options()

    def set_option(self, name, v):
        self.get_options()[name] = v

    def get_basedir(self, variables):
        return variables.get("role_path") or variables["playbook_dir"]

    def find_file_in_search_path(self, variables, subdir, needle, ignore_missing=False):
        return ask("find", subdir, needle)

    @staticmethod
    def _flatten(terms):
        return [item for term in terms for item in (term if isinstance(term, (list, tuple)) else [term])]


def stand_in(site, roots, module_utils):
    provide("ansible", __file__=os.path.join(site or "/", "ansible", "__init__.py"))
    provide("ansible.module_utils", module_utils + ([os.path.join(site, "ansible", "module_utils")] if site else []))
    provide("ansible.errors", AnsibleError=AnsibleError, __getattr__=error_class)
    provide("ansible.plugins")
    provide("ansible.plugins.lookup", LookupBase=LookupBase)
    provide("ansible.template", Templar=Templar, trust_as_template=trust, is_trusted_as_template=is_trusted)
    provide("ansible.utils")
    provide("ansible.utils.display", Display=Display)
    provide("ansible.utils.unsafe_proxy", AnsibleUnsafe=str, AnsibleUnsafeText=str, AnsibleUnsafeBytes=bytes, wrap_var=lambda v: v)
    provide("ansible_collections", roots)


serve()
