package modules_test

// deviations lists the options that are not as Ansible documents them, with the reason.
var deviations = map[string]string{
	"ansible.builtin.command executable":          "Ansible takes it, and warns",
	"ansible.builtin.shell argv":                  "Ansible takes command's options",
	"ansible.builtin.shell expand_argument_vars":  "Ansible's action refuses it by name, as ours does",
	"ansible.builtin.shell strip_empty_ends":      "Ansible takes command's options",
	"ansible.builtin.apt name":                    "Ansible's module calls it package, with name as an alias",
	"ansible.builtin.apt package":                 "the same",
	"ansible.builtin.package_facts manager":       "Ansible's module checks the choices itself, with a message of its own",
	"ansible.posix.firewalld port_forward.port":   "Ansible's module checks these itself, with messages of its own",
	"ansible.posix.firewalld port_forward.proto":  "the same",
	"ansible.posix.firewalld port_forward.toaddr": "the same",
	"ansible.posix.firewalld port_forward.toport": "the same",
}
