# Installs and enrols agents over SSH. Run it once with the real ansible-playbook, on
# the controller's machine or with an admin's token in KRIKRI_OPERATOR_TOKEN:
#
#   ansible-playbook -i inventory enroll.yml -e package=/path/to/krikri-agent.deb
- name: Move hosts from push to pull
  hosts: all
  become: true
  vars:
    package_on_host: "/var/tmp/{{ package | basename }}"
  tasks:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ package }}"
        dest: "{{ package_on_host }}"
        mode: "0644"

    - name: Install it with apt
      ansible.builtin.apt:
        deb: "{{ package_on_host }}"
      when: ansible_facts.pkg_mgr == "apt"

    - name: Install it with dnf
      ansible.builtin.dnf:
        name: "{{ package_on_host }}"
        disable_gpg_check: true
      when: ansible_facts.pkg_mgr != "apt"

    - name: See whether the host is enrolled
      ansible.builtin.command: krikri-agent status
      register: status
      changed_when: false
      failed_when: false

    - name: Enrol it
      when: status.rc != 0
      no_log: true
      block:
        - name: Make its token
          ansible.builtin.command:
            argv: [krikri-controller, token, "{{ inventory_hostname }}", --ttl, 10m]
          delegate_to: localhost
          become: false
          register: token

        - name: Use the token
          ansible.builtin.command:
            cmd: krikri-agent enroll -
            stdin: "{{ token.stdout }}"
