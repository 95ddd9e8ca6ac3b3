site_root: /tmp/krikri-example
site_dir: "{{ site_root }}/{{ inventory_hostname }}"
site_motto: Keeping data
