- name: Make the folders
  ansible.builtin.file:
    path: "{{ site_dir }}/{{ item }}"
    state: directory
    mode: "0755"
  loop: [etc, run]
- name: Write the configuration
  ansible.builtin.template:
    src: service.conf.j2
    dest: "{{ site_dir }}/etc/service.conf"
    mode: "0644"
  notify: Load the configuration
- name: Limit the connections of the database
  ansible.builtin.lineinfile:
    path: "{{ site_dir }}/etc/limits"
    line: connections=100
    create: true
    mode: "0644"
  when: "'db' in group_names"
