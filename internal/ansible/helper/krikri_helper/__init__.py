"""Runs Ansible's plugins for Krikri.

The modules that filters, tests and lookups need run on Python 3.6. The others load Ansible itself, and so need 3.11.
"""
