// Package control tests, on enrolled hosts, that a playbook has the control machine that
// it has under Ansible, and that nothing which it asks for is accepted and ignored.
package control
