package generated

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// These files of a case are named on the command line, if the case has them.
const (
	extraVarsFile = "extra-vars.yml"
	passwordFile  = "vault-password"
)

// Case is a project as files, which is all that running it takes. The project is
// in project/, the operator's home in home/, and a host's local facts in facts/HOST/.
type Case struct {
	// Seed decides the order in which the agents start.
	Seed  uint64
	Hosts []string
	Files map[string]string
}

func (c Case) mentions(part string) bool {
	for _, content := range c.Files {
		if strings.Contains(content, part) {
			return true
		}
	}
	return false
}

// Archive returns the case as a txtar archive.
func (c Case) Archive() *txtar.Archive {
	comment := fmt.Sprintf("seed: %d\nhosts: %s\n", c.Seed, strings.Join(c.Hosts, " "))
	archive := &txtar.Archive{Comment: []byte(comment)}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: []byte(c.Files[name])})
	}
	return archive
}

// ParseCase reads a case from an archive. It leaves out the files that describe a failure.
func ParseCase(archive *txtar.Archive) (Case, error) {
	c := Case{Files: map[string]string{}}
	for line := range strings.Lines(string(archive.Comment)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch key {
		case "hosts":
			c.Hosts = strings.Fields(value)
		case "seed":
			seed, err := strconv.ParseUint(value, 10, 64)
			if err != nil {
				return Case{}, fmt.Errorf("cannot read the case's seed: %w", err)
			}
			c.Seed = seed
		}
	}
	for _, file := range archive.Files {
		if !strings.HasPrefix(file.Name, failureFolder) {
			c.Files[file.Name] = string(file.Data)
		}
	}
	if len(c.Hosts) == 0 || c.Files["project/site.yml"] == "" {
		return Case{}, errors.New(`a case needs a line such as "hosts: h1 h2" in its comment, and the file project/site.yml`)
	}
	for _, host := range c.Hosts {
		if !slices.Contains(everyHost.names(), host) {
			return Case{}, fmt.Errorf("the case has the host %q, but the fleet has only %v", host, everyHost.names())
		}
	}
	return c, nil
}
