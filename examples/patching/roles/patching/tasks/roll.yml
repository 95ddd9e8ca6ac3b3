- name: Answer the roll
  ansible.builtin.ping:
  ignore_unreachable: true
  register: patching_answer

- name: Note the answer
  ansible.builtin.set_fact:
    patching_seen: "{{ now(utc=true).timestamp() | int }}"
    patching_row: not reached
  when: patching_answer is not unreachable

- name: List the hosts that are offline
  ansible.builtin.set_fact:
    patching_offline: >-
      {%- set offline = [] -%}
      {%- for host in ansible_play_hosts_all -%}
      {%- if hostvars[host].patching_seen | default(0) < now(utc=true).timestamp() - 60 * patching_roll_minutes -%}
      {%- set _ = offline.append(host) -%}
      {%- endif -%}
      {%- endfor -%}
      {{ offline }}
  run_once: true

- name: Stop if a host is offline
  ansible.builtin.fail:
    msg: "Offline: {{ patching_offline | join(', ') }}. Set patching_skip_offline to patch the others."
  when: patching_offline | length > 0 and not patching_skip_offline | bool
