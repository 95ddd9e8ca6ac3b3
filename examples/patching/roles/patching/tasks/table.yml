- name: Updates and reboots
  ansible.builtin.debug:
    msg: >-
      {%- set rows = [] -%}
      {%- for host in ansible_play_hosts_all -%}
      {%- set _ = rows.append('%-24s %s' | format(host, 'offline' if host in patching_offline else hostvars[host].patching_row)) -%}
      {%- endfor -%}
      {{ rows }}
  run_once: true
