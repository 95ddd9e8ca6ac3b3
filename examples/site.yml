# Each host keeps its files under site_root, so that the example needs no root.
- name: Set up every host
  hosts: all
  roles: [site]
