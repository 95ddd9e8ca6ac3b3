package plugins

import (
	"fmt"
	"maps"
	"slices"

	"krikri/protocol/module"
)

// of returns the pool of a third party's program. nil stands for p's own.
func (p *Pool) of(program *module.Program) *Pool {
	if program == nil {
		return p
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.others[*program] == nil {
		config := p.config
		config.Command, config.Digest = []string{program.Path}, program.Digest
		p.others[*program] = &Pool{config: config, slots: map[slotKey][]*slot{}, closed: p.closed}
	}
	return p.others[*program]
}

func (p *Pool) otherPools() []*Pool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.others))
}

// checkDigest refuses a program that is not the one that was published.
func checkDigest(config Config) error {
	if config.Digest == "" {
		return nil
	}
	digest, err := module.DigestOf(config.Command[0])
	if err == nil && digest != config.Digest {
		return fmt.Errorf("its SHA-256 is %s, but the release gives %s. Publish again", digest, config.Digest)
	}
	return err
}
