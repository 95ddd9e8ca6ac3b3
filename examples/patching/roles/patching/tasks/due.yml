# The fresh lists go to a scratch folder, so that a check changes nothing.
- name: List the updates
  ansible.builtin.shell: "{{ patching_scripts['apt' if ansible_facts.pkg_mgr == 'apt' else 'dnf'] }}"
  vars:
    patching_scripts:
      apt: |
        set -e
        lists=$(mktemp -d) && trap 'rm -rf "$lists"' EXIT && chmod 755 "$lists"
        options="-o Dir::State::Lists=$lists -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache="
        apt-get $options -o APT::Update::Error-Mode=any -qq update >&2
        plan=$(apt-get $options --simulate dist-upgrade)
        printf '%s\n' "$plan" | awk '$1 == "Inst" { print $2 }'
      dnf: |
        cache=$(mktemp -d) && trap 'rm -rf "$cache"' EXIT
        plan=$(dnf -q --setopt=cachedir="$cache" --setopt='*.skip_if_unavailable=False' check-update)
        status=$?
        test $status = 0 -o $status = 100 || exit $status
        printf '%s\n' "$plan" | awk '/^Obsoleting/ { exit } /^[^ ]+\.[^ ]+( |$)/ { print $1 }'
  environment: {LC_ALL: C}
  changed_when: false
  check_mode: false
  register: patching_listed

- name: Keep the list
  ansible.builtin.set_fact:
    patching_updates: "{{ patching_listed.stdout_lines }}"

- name: Find out whether a reboot is pending
  ansible.builtin.import_tasks: reboot_required.yml
