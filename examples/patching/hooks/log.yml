# A hook, to be named as in: patching_hooks_before: [hooks/log.yml]
- name: Tell the system log
  ansible.builtin.command:
    argv: [logger, --tag, patching, "{{ patching_updates | length }} updates"]
