// Package factcache keeps facts from one play or exec to the next, in the files of
// ansible-core 2.19's jsonfile cache: one for each host, which only its owner can read.
package factcache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"krikri/controller/project/config"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/system/durable"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Cache is the fact cache as one run sees it. A nil Cache holds nothing and keeps nothing.
// One goroutine may use it at a time.
type Cache struct {
	dir, prefix string
	// timeout is zero if facts never expire.
	timeout time.Duration
	warn    func(*diag.Error)
	hosts   map[string]*entry
	// isFlushed is set if the run is to start without any facts.
	isFlushed bool
}

// entry is one host's facts. Its file is read once, so that they do not expire within a run.
type entry struct {
	// earlier is what the run has started with, or nil.
	earlier *value.Dict
	current gate.Values
}

// IsKept reports whether the settings ask for facts to outlast a run.
func IsKept(c *config.Config) bool {
	return c.CachePlugin != "" && fqcn.Short(c.CachePlugin) != "memory"
}

// Open returns the cache that the settings name, or nil if they name none. warn is told of
// each file that cannot be read or written, which fails no run.
func Open(c *config.Config, warn func(*diag.Error)) (*Cache, error) {
	if !IsKept(c) {
		return nil, nil
	}
	if fqcn.Short(c.CachePlugin) != "jsonfile" {
		return nil, diag.Errorf(diag.Pos{}, "cannot use the cache plugin '%s' that fact_caching names: Krikri has only jsonfile and memory", c.CachePlugin).
			WithHelp("Set fact_caching to one of those, in ansible.cfg or with ANSIBLE_CACHE_PLUGIN.")
	}
	if c.CacheDir == "" {
		return nil, diag.Errorf(diag.Pos{}, "cannot use the cache plugin 'jsonfile' without a folder").WithHelp("Name one with fact_caching_connection.")
	}
	if err := os.MkdirAll(c.CacheDir, 0o700); err != nil {
		return nil, diag.Errorf(diag.Pos{}, "cannot make the folder that fact_caching_connection names: %v", err)
	}
	return &Cache{dir: c.CacheDir, prefix: c.CachePrefix, timeout: time.Duration(c.CacheTimeout) * time.Second, warn: warn, hosts: map[string]*entry{}}, nil
}

// EarlierFacts returns the facts that earlier runs have left of a host, as data, or nil.
func (c *Cache) EarlierFacts(host string) *value.Dict {
	if c == nil {
		return nil
	}
	return c.entry(host).earlier
}

// Earlier is EarlierFacts as a host's values.
func (c *Cache) Earlier(host string) *gate.Values {
	if facts := c.EarlierFacts(host); facts != nil {
		return &gate.Values{Facts: facts}
	}
	return nil
}

// Apply stores what a change, which may be nil, does to a host's facts.
func (c *Cache) Apply(host string, change *gate.Values) {
	if c == nil || change == nil || (change.Facts.Len() == 0 && !change.ClearFacts) {
		return
	}
	current := &c.entry(host).current
	current.Apply(&gate.Values{Facts: change.Facts, ClearFacts: change.ClearFacts})
	if err := c.write(host, current.Facts); err != nil {
		c.warn(diag.Errorf(diag.Pos{}, "cannot cache the facts of %s: %v", host, err))
	}
}

// Flush removes the files of some hosts now, and that of any other once the run meets it, as it
// does the members of a pool. It must come before any other call.
func (c *Cache) Flush(hosts []string) error {
	c.isFlushed = true
	for _, host := range hosts {
		if err := c.remove(host); err != nil {
			return diag.Errorf(diag.Pos{}, "cannot flush the cached facts of %s: %v", host, err)
		}
	}
	return nil
}

func (c *Cache) entry(host string) *entry {
	if known := c.hosts[host]; known != nil {
		return known
	}
	facts, err := c.read(host)
	if err != nil {
		c.warn(diag.Errorf(diag.Pos{File: c.path(host)}, "cannot read the cached facts of %s, so it starts without them: %v", host, err))
	}
	c.hosts[host] = &entry{earlier: unrestricted(facts), current: gate.Values{Facts: facts}}
	return c.hosts[host]
}

// unrestricted returns facts without those that would change how or as whom tasks run, or nil if none is left.
func unrestricted(facts *value.Dict) *value.Dict {
	kept := value.NewDict()
	for name, fact := range facts.Named() {
		if !play.Restricted(name) && name != "ansible_facts" {
			kept.Set(name, fact)
		}
	}
	if kept.Len() == 0 {
		return nil
	}
	return kept
}

// maxFileName is the length that Linux allows the name of a file.
const maxFileName = 255

// path returns a host's file. A name that cannot be part of a file's has its digest in its place.
func (c *Cache) path(host string) string {
	name := c.prefix + "s1_" + host
	if strings.ContainsAny(host, "/\x00") || len(name) > maxFileName {
		name = fmt.Sprintf("%ssha256_%x", c.prefix, sha256.Sum256([]byte(host)))
	}
	return filepath.Join(c.dir, name)
}

// read returns nil for a host whose file is missing, flushed or expired.
func (c *Cache) read(host string) (*value.Dict, error) {
	if c.isFlushed {
		return nil, c.remove(host)
	}
	path := c.path(host)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case c.timeout != 0 && time.Since(info.ModTime()) > c.timeout:
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return decodeFile(string(data))
}

func (c *Cache) write(host string, facts *value.Dict) error {
	if facts.Len() == 0 {
		return c.remove(host)
	}
	stored := value.NewDict()
	for name, fact := range facts.Named() {
		encoded, err := encodeEntry(name, fact)
		if err != nil {
			c.warn(diag.Errorf(diag.Pos{}, "cannot cache the fact %q of %s: %v", name, host, err))
			continue
		}
		stored.Set(name, encoded)
	}
	text, err := encodeFile(stored)
	if err != nil {
		return err
	}
	return durable.Write(c.path(host), false, durable.Bytes([]byte(text)))
}

func (c *Cache) remove(host string) error {
	if err := os.Remove(c.path(host)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
