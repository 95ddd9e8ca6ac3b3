- name: Check the reboot strategy
  ansible.builtin.assert:
    that: patching_reboot in ['only_required', 'always', 'never']
    fail_msg: patching_reboot must be only_required, always or never
    quiet: true

- name: Find the package manager
  ansible.builtin.setup:
    gather_subset: ['!all', '!min', pkg_mgr]

- name: Find out what is due
  ansible.builtin.import_tasks: due.yml

- name: Note what is due
  ansible.builtin.set_fact:
    patching_row: "{{ patching_updates | length }} due, reboot {{ 'due' if patching_wants_reboot else 'not due yet' }}"

- name: Update and reboot
  when: not ansible_check_mode and (patching_updates | length > 0 or patching_wants_reboot)
  block:
    - name: Prepare
      ansible.builtin.include_tasks: "{{ patching_hook }}"
      loop: "{{ patching_hooks_monitoring_off + patching_hooks_snapshot + patching_hooks_before }}"
      loop_control: {loop_var: patching_hook}

    - name: Update with apt
      ansible.builtin.apt: {update_cache: true, upgrade: dist}
      when: patching_updates | length > 0 and ansible_facts.pkg_mgr == 'apt'

    - name: Update with dnf
      ansible.builtin.dnf: {name: '*', state: latest, update_cache: true}
      when: patching_updates | length > 0 and ansible_facts.pkg_mgr != 'apt'

    - name: Find out whether a reboot is required now
      ansible.builtin.import_tasks: reboot_required.yml

    - name: Reboot
      ansible.builtin.reboot:
        reboot_timeout: "{{ patching_reboot_timeout }}"
      when: patching_wants_reboot
      register: patching_rebooted
  always:
    - name: Restore service
      ansible.builtin.include_tasks: "{{ patching_hook }}"
      loop: "{{ patching_hooks_after + patching_hooks_monitoring_on }}"
      loop_control: {loop_var: patching_hook}

- name: Check the host's health
  ansible.builtin.shell: "{{ patching_health_command }}"
  changed_when: false
  retries: "{{ patching_health_retries }}"
  delay: "{{ patching_health_delay }}"
  when: not ansible_check_mode

- name: Note what was done
  ansible.builtin.set_fact:
    patching_row: >-
      {{ patching_updates | length }} updated,
      {{ 'rebooted' if patching_rebooted is changed else 'reboot pending' if patching_reboot_required else 'no reboot' }}
  when: not ansible_check_mode
