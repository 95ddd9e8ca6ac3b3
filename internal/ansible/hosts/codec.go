package hosts

import (
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

type storedGroup struct {
	Name     string `cbor:"1,keyasint"`
	Hosts    []int  `cbor:"2,keyasint,omitempty"`
	Children []int  `cbor:"3,keyasint,omitempty"`
}

type storedGraph struct {
	Hosts    []string      `cbor:"1,keyasint,omitempty"`
	Groups   []storedGroup `cbor:"2,keyasint,omitempty"`
	Implicit string        `cbor:"3,keyasint,omitempty"`
}

// MarshalCBOR implements cbor.Marshaler.
func (g *Graph) MarshalCBOR() ([]byte, error) {
	stored := storedGraph{Hosts: g.hosts, Implicit: g.implicit}
	for _, gr := range g.groups {
		stored.Groups = append(stored.Groups, storedGroup{gr.name, gr.hosts, gr.children})
	}
	return cbor.Marshal(stored)
}

// UnmarshalCBOR implements cbor.Unmarshaler.
func (g *Graph) UnmarshalCBOR(data []byte) error {
	mode, err := cbor.DecOptions{MaxArrayElements: 1 << 24, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err != nil {
		return err
	}
	var stored storedGraph
	if err := mode.Unmarshal(data, &stored); err != nil {
		return err
	}
	*g = *New()
	g.implicit = stored.Implicit
	for _, name := range stored.Hosts {
		g.AddHost(name)
	}
	for _, gr := range stored.Groups {
		g.AddGroup(gr.Name)
	}
	for _, gr := range stored.Groups {
		for _, host := range gr.Hosts {
			if host < 0 || host >= len(stored.Hosts) {
				return fmt.Errorf("cannot read the stored group %q: it names no known host", gr.Name)
			}
			g.AddHost(stored.Hosts[host], gr.Name)
		}
		for _, child := range gr.Children {
			if child < 0 || child >= len(stored.Groups) {
				return fmt.Errorf("cannot read the stored group %q: it names no known child", gr.Name)
			}
			if _, err := g.AddChild(gr.Name, stored.Groups[child].Name); err != nil {
				return err
			}
		}
	}
	return nil
}
