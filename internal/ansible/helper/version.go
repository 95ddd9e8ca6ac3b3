package helper

import (
	"cmp"
	"fmt"
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/value"
)

// collectionVersion is the lookup that tells which version of a collection the publisher has.
func (h *Helper) collectionVersion(c *jinja.LookupCall) (versions []value.Value, err error) {
	terms, options, err := c.Concrete()
	if err != nil {
		return nil, err
	}
	for _, term := range terms {
		name := value.Text(term)
		if strings.Count(name, ".") != 1 || strings.ContainsAny(name, "/ -") {
			return nil, fmt.Errorf("%q is not a FQCN", name)
		}
		if h.Library.Collection(name) == "" {
			versions = append(versions, cmp.Or(value.At(options, "result_not_found"), value.None))
			continue
		}
		var version value.Value = value.Str(h.Library.Version(name))
		if !value.Truth(version) {
			version = cmp.Or[value.Value](value.At(options, "result_no_version"), value.Str("*"))
		}
		versions = append(versions, version)
	}
	return versions, nil
}
