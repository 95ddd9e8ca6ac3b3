- name: Load the configuration
  ansible.builtin.command:
    argv: [cp, "{{ site_dir }}/etc/service.conf", "{{ site_dir }}/run/loaded.conf"]
