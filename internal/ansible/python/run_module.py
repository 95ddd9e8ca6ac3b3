"""Runs the module in this archive, with the arguments on standard input."""
import json
import os
import runpy
import sys


def start(archive):
    arguments = sys.stdin.buffer.read()
    name = __loader__.get_data(os.path.join(archive, "module_name")).decode()
    from ansible.module_utils import basic

    basic._ANSIBLE_ARGS = b'{"ANSIBLE_MODULE_ARGS": ' + arguments + b"}"
    basic._ANSIBLE_PROFILE = "legacy"
    # A module that restarts itself under another interpreter reads these two names.
    runpy.run_module(name, {"_module_fqn": name, "_modlib_path": archive}, "__main__", True)


try:
    start(sys.path[0])
except Exception as error:
    said = str(error) or type(error).__name__
    print("\n" + json.dumps({"failed": True, "msg": "Task failed: Module failed: " + said}))
    sys.exit(1)
