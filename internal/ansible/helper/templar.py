# This continues helper.py. It gives plugins the task's variables and templates, which the agent evaluates.


class Trusted(str):
    """Text that the author wrote, or that a plugin vouches for. No other is rendered."""

    def __reduce__(self):
        return str, (str(self),)


def trust(text):
    return Trusted(text)


def is_trusted(text):
    return isinstance(text, Trusted)


class Variables(abc.MutableMapping):
    """The task's variables, each rendered by the agent when it is read."""

    def __init__(self, own=()):
        self.own = dict(own)

    def __getitem__(self, name):
        for found in [self.own[name]] if name in self.own else ask("variable", name):
            return found
        raise KeyError(name)

    def __setitem__(self, name, v):
        self.own[name] = v

    def __delitem__(self, name):
        del self.own[name]

    def __iter__(self):
        return iter(dict.fromkeys(ask("names") + list(self.own)))

    def __len__(self):
        return len(list(iter(self)))

    def copy(self):
        return Variables(self.own)

    __copy__ = copy

    def __deepcopy__(self, memo):
        return self.copy()

    def __or__(self, more):
        return Variables({**self.own, **more})

    def __contains__(self, name):
        return name in self.own or ask("defined", name)

    def __bool__(self) -> bool:
        return True


class Templar:
    def __init__(self, loader=None, variables=None):
        self._loader, self.available_variables = loader, {} if variables is None else variables

    _available_variables = property(lambda self: self.available_variables)
    basedir = property(lambda self: Variables()["playbook_dir"])
    environment = property(lambda self: Context().environment)

    def evaluate(self, verb, subject):
        variables = self.available_variables
        inherits = isinstance(variables, Variables)
        return ask(verb, subject, variables.own if inherits else variables, inherits)

    def template(self, variable, *args, fail_on_undefined=True, **kwargs):
        try:
            return self.evaluate("template", variable)
        except sys.modules["ansible.errors"].AnsibleUndefinedVariable:
            if fail_on_undefined is False:
                return variable
            raise

    do_template = template

    def evaluate_expression(self, expression, local_variables=None, **kwargs):
        variables = self.available_variables.copy()
        variables.update(local_variables or {})
        return Templar(None, variables).evaluate("expression", expression)

    def evaluate_conditional(self, conditional):
        return self.evaluate("condition", conditional)

    def resolve_variable_expression(self, expression, local_variables=None):
        return self.evaluate_expression(trust(expression), local_variables)

    def is_template(self, v):
        if isinstance(v, abc.Mapping):
            v = list(v.values())
        if isinstance(v, (list, tuple)):
            return any(map(self.is_template, v))
        return isinstance(v, str) and is_trusted(v) and self.is_possibly_template(v)

    def is_possibly_template(self, text, *args, **kwargs):
        return isinstance(text, str) and any(mark in text for mark in ("{{", "{%", "{#"))

    def copy_with_new_env(self, available_variables=None, **kwargs):
        return Templar(self._loader, self.available_variables if available_variables is None else available_variables)

    @contextlib.contextmanager
    def set_temporary_context(self, available_variables=None, **kwargs):
        former = self.available_variables
        self.available_variables = former if available_variables is None else available_variables
        try:
            yield
        finally:
            self.available_variables = former


class Plugins(dict):
    """Jinja's own filters or tests, and by name all others that the agent has."""

    def __init__(self, own, operator):
        super().__init__(own)
        self.operator = operator

    def __missing__(self, name):
        expression = trust("subject %s %s(*args, **named)" % (self.operator, name))
        return lambda subject, *args, **named: ask("expression", expression, dict(subject=subject, args=args, named=named), True)

    def get(self, name, default=None):
        return self[name]


class Template:
    """The agent renders it, so that its result keeps its type as in Ansible."""

    def __init__(self, text):
        self.text = trust(text)

    def render(self, *args, **kwargs):
        return ask("template", self.text, dict(*args, **kwargs), False)


class Context(Variables):
    """What a filter or test that asks for Jinja's context is given."""

    name = None
    parent = vars = property(lambda self: self)

    def __init__(self):
        import jinja2

        super().__init__()
        self.environment = jinja2.Environment()
        self.environment.filters = Plugins(self.environment.filters, "|")
        self.environment.tests = Plugins(self.environment.tests, "is")
        self.environment.from_string = lambda text, *args, **kwargs: Template(text)
        self.eval_ctx = jinja2.nodes.EvalContext(self.environment)

    def resolve(self, name):
        return self.get(name, self.environment.undefined(name=name))

    def get_all(self):
        return self
