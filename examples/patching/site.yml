# Patches a fleet group by group. roles/patching/defaults/main.yml has the settings.
- name: Find out which hosts are online
  hosts: all
  gather_facts: false
  tasks:
    - name: Take the roll
      ansible.builtin.import_role: {name: patching, tasks_from: roll}

- name: Patch
  vars:
    patching_hosts: >-
      {%- set found = [] -%}
      {%- for name, host in (hostvars | default({})).items() -%}
      {%- set _ = found.append({'name': name, 'order': host.patching_order | default(1000) | int, 'batch': host.patching_batch | default(1) | int}) -%}
      {%- endfor -%}
      {{ found | sort(attribute='order') }}
    # A batch never holds hosts of two groups.
    patching_batches: >-
      {%- set sizes = [] -%}
      {%- for order, group in patching_hosts | selectattr('name', 'in', patching_chosen) | groupby('order') -%}
      {%- for batch in group | batch(group | map(attribute='batch') | min) -%}
      {%- set _ = sizes.append(batch | length) -%}
      {%- endfor -%}
      {%- endfor -%}
      {{ sizes or [1] }}
    patching_chosen: "{{ query('inventory_hostnames', ansible_limit | default('all')) }}"
  hosts: "{{ patching_hosts | map(attribute='name') | list or 'all' }}"
  serial: "{{ patching_batches }}"
  max_fail_percentage: 0
  become: true
  gather_facts: false
  roles:
    - role: patching
      when: patching_seen is defined

- name: Report
  hosts: all
  gather_facts: false
  tasks:
    - name: Show the table
      ansible.builtin.import_role: {name: patching, tasks_from: table}
