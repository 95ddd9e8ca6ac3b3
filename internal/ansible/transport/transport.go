// Package transport knows where each of Ansible's connection plugins leads. An agent opens
// no connection, so it can honour only one that leads to its own host. The agent applies
// this to each task, and the publisher to those whose connection it can foresee.
package transport

import (
	"slices"
	"strings"

	"krikri/internal/diag"
)

// A kind is a group of connection plugins that are treated alike.
type kind uint8

const (
	unknown kind = iota
	// local runs on the machine at hand.
	local
	// login logs in to the host at an address.
	login
	// entry enters a container, a folder or a virtual machine through some tool.
	entry
	// device speaks to something on which no agent can run.
	device
)

// pluginName drops the collection from a connection's name.
func pluginName(connection string) string {
	return connection[strings.LastIndexByte(connection, '.')+1:]
}

func kindOf(connection string) kind {
	switch pluginName(connection) {
	case "local", "mitogen_local":
		return local
	case "", "ssh", "smart", "paramiko", "paramiko_ssh", "libssh", "mitogen_ssh":
		return login
	case "aws_ssm", "buildah", "chroot", "docker", "docker_api", "funcd", "incus", "iocage", "jail", "kubectl",
		"libvirt_lxc", "libvirt_qemu", "lxc", "lxd", "machinectl", "nsenter", "oc", "podman", "proxmox_pct_remote",
		"qubes", "saltstack", "setns", "vmware_tools", "wsl", "zone",
		"mitogen_buildah", "mitogen_docker", "mitogen_jail", "mitogen_kubectl", "mitogen_lxc", "mitogen_lxd",
		"mitogen_machinectl", "mitogen_podman", "mitogen_setns":
		return entry
	case "grpc", "httpapi", "netconf", "network_cli", "persistent", "psrp", "winrm":
		return device
	}
	return unknown
}

// IsLocal reports whether a connection runs its tasks on the machine at hand.
func IsLocal(connection string) bool { return kindOf(connection) == local }

// Check returns an error unless a connection leads to the host itself. own is the
// connection that the host's inventory variables name, if any. That is how Ansible reached
// the host, so the agent that was enrolled under the host's name is at its far end.
func Check(connection, own string) *diag.Error {
	refusal := func(cause string) *diag.Error {
		return diag.Errorf(diag.Pos{}, "cannot use the connection %q: %s", connection, cause)
	}
	switch kindOf(connection) {
	case entry:
		if pluginName(connection) == pluginName(own) {
			return nil
		}
		return refusal("it leads away from the host, and an agent runs tasks only where it is").WithHelp(
			"Enrol an agent there and use delegate_to, or enter it with a command such as chroot or docker exec.\n" +
				"If the connection is only how Ansible reached this very host, drop it, or set it in the inventory.")
	case device:
		return refusal("it leads to a network device or to Windows, where no agent runs").WithHelp(
			"Keep ansible-playbook for such hosts, and leave them out here, as with --limit.")
	case unknown:
		return refusal("Krikri knows no such connection, so it cannot tell where the task is to run").WithHelp(
			"If the connection leads to the host itself, drop it or set it to ssh.")
	default:
		return nil
	}
}

// TargetVars lists the variables, besides ansible_host and ansible_ssh_host, that tell a
// connection where to go.
func TargetVars(connection string) []string {
	switch name := strings.TrimPrefix(pluginName(connection), "mitogen_"); name {
	case "paramiko", "paramiko_ssh":
		return []string{"ansible_paramiko_host"}
	case "docker", "docker_api":
		return []string{"ansible_docker_host"}
	case "kubectl", "oc":
		return []string{"ansible_" + name + "_pod", "ansible_" + name + "_container", "ansible_" + name + "_namespace"}
	case "aws_ssm":
		return []string{"ansible_aws_ssm_instance_id"}
	default:
		if slices.Contains([]string{"chroot", "incus", "jail", "libssh", "lxc", "lxd", "podman", "zone"}, name) {
			return []string{"ansible_" + name + "_host"}
		}
		return nil
	}
}
