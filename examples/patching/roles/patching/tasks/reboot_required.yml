- name: Ask the system
  ansible.builtin.shell: "{{ 'test ! -e /run/reboot-required' if ansible_facts.pkg_mgr == 'apt' else 'dnf -q needs-restarting -r' }}"
  changed_when: false
  check_mode: false
  register: patching_asked
  failed_when: patching_asked.rc > 1 or 'No such command' in patching_asked.stderr

- name: Apply the reboot strategy
  ansible.builtin.set_fact:
    patching_reboot_required: "{{ patching_asked.rc == 1 }}"
    patching_wants_reboot: "{{ patching_reboot == 'always' or (patching_reboot == 'only_required' and patching_asked.rc == 1) }}"
