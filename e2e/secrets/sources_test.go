package secrets

import (
	"fmt"
	"slices"
	"strings"
)

// A source is where a secret is defined.
type source string

const (
	allVault       source = "group_vars/all"
	overridden     source = "group_vars/all under host_vars"
	groupVault     source = "group_vars"
	hostVault      source = "host_vars"
	inlineVault    source = "!vault"
	dictByHost     source = "a dict by host"
	varsFile       source = "vars_files"
	roleDefaults   source = "role defaults"
	roleVars       source = "role vars"
	includedVars   source = "include_vars"
	extraVars      source = "-e @FILE"
	sentVariable   source = "--env"
	envLookup      source = "the env lookup"
	pipeLookup     source = "the pipe lookup"
	fileLookup     source = "the file lookup"
	vaultedFile    source = "a vaulted file"
	fileByHost     source = "a vaulted file by host"
	becomePassword source = "ansible_become_password"
)

var sources = []source{allVault, overridden, groupVault, hostVault, inlineVault, dictByHost, varsFile, roleDefaults, roleVars,
	includedVars, extraVars, sentVariable, envLookup, pipeLookup, fileLookup, vaultedFile, fileByHost, becomePassword}

// A secret is one variable, lookup or file.
type secret struct {
	name   string
	source source
	// markerOf has the secret's value for each host, and markers every value that it has.
	markerOf map[string]string
	markers  []string
	// expression reads the secret. It is empty for a file, which has src.
	expression, src string
}

// isReadable is false for a plain password, which a task could show without any fault.
func (s *secret) isReadable() bool { return s.source != becomePassword }

func (s *secret) isInHostvars() bool {
	return slices.Contains([]source{allVault, overridden, groupVault, hostVault, inlineVault, extraVars}, s.source)
}

// isShownByName reports whether show --secret knows the secret by its name.
func (s *secret) isShownByName() bool {
	return !slices.Contains([]source{sentVariable, envLookup, pipeLookup, fileLookup, becomePassword}, s.source)
}

// newMarker makes a marker, which becomes the secret's value for some hosts.
func (p *project) newMarker(s *secret, owners ...string) string {
	marker := fmt.Sprintf("m%016x%04x", p.dice.Uint64(), p.dice.IntN(1<<16))[:16+p.dice.IntN(6)]
	s.markers = append(s.markers, marker)
	for _, host := range owners {
		s.markerOf[host] = marker
	}
	return marker
}

// addSecret defines a secret in a source that the dice choose.
func (p *project) addSecret(name string) {
	s := &secret{name: name, source: pick(p, sources...), markerOf: map[string]string{}, expression: name}
	p.secrets = append(p.secrets, s)
	define := func(vault string, owners ...string) {
		p.vaults[vault] += fmt.Sprintf("%s: %s\n", name, p.newMarker(s, owners...))
	}
	switch s.source {
	case allVault:
		define("group_vars/all/vault.yml", hosts...)
	case overridden:
		define("group_vars/all/vault.yml", hosts...)
		host := pick(p, hosts...)
		define("host_vars/"+host+"/vault.yml", host)
	case groupVault:
		define("group_vars/red.yml", p.groups["red"]...)
		define("group_vars/blue.yml", p.groups["blue"]...)
	case hostVault:
		for _, host := range hosts {
			define("host_vars/"+host+"/vault.yml", host)
		}
	case inlineVault:
		indented := strings.ReplaceAll(strings.TrimSpace(encrypt(p.newMarker(s, hosts...))), "\n", "\n  ")
		p.files["group_vars/all/inline.yml"] += fmt.Sprintf("%s: !vault |\n  %s\n", name, indented)
	case dictByHost:
		s.expression = name + "[inventory_hostname]"
		p.vaults["group_vars/all/vault.yml"] += name + ":\n"
		for _, host := range hosts {
			p.vaults["group_vars/all/vault.yml"] += fmt.Sprintf("  %s: %s\n", host, p.newMarker(s, host))
		}
	case varsFile:
		define("vars/vault.yml", hosts...)
	case roleDefaults:
		define("roles/app/defaults/main.yml", hosts...)
	case roleVars:
		define("roles/app/vars/main.yml", hosts...)
	case includedVars:
		define("vars/"+name+".yml", hosts...)
	case extraVars:
		define("extra.yml", hosts...)
		p.flags = append(p.flags, "-e", "@extra.yml")
	case sentVariable, envLookup, pipeLookup, fileLookup:
		p.defineLookup(s)
	case vaultedFile:
		s.expression = ""
		s.src = name + ".key"
		p.vaults["files/"+s.src] = p.newMarker(s, hosts...) + "\n"
	case fileByHost:
		s.expression = ""
		s.src = "{{ inventory_hostname }}/" + name + ".key"
		for _, host := range hosts {
			p.vaults["files/"+host+"/"+name+".key"] = p.newMarker(s, host) + "\n"
		}
	case becomePassword:
		group := pick(p, "all", "red", "edge")
		p.files["inventory"] += fmt.Sprintf("[%s:vars]\nansible_become_password=%s\n", group, p.newMarker(s))
	}
}

func (p *project) defineLookup(s *secret) {
	marker := p.newMarker(s, hosts...)
	variable := strings.ToUpper(s.name)
	switch s.source {
	case pipeLookup:
		p.outside["private/"+s.name] = marker
		s.expression = fmt.Sprintf("lookup('pipe', 'cat $FLEET/private/%s')", s.name)
	case fileLookup:
		p.outside["private/"+s.name] = marker
		s.expression = fmt.Sprintf("lookup('file', '$FLEET/private/%s')", s.name)
	default:
		p.environment = append(p.environment, variable+"="+marker)
		s.expression = fmt.Sprintf("lookup('env', '%s')", variable)
	}
	if s.source == sentVariable {
		p.flags = append(p.flags, "--env", variable)
	}
}
