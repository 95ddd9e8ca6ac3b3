package delegation

import (
	"krikri/internal/value"
)

// noteIncluded notes the variables that a requester's include_vars has read here.
func (d *Delegate) noteIncluded(requester string, variables *value.Dict) {
	if variables.Len() == 0 {
		return
	}
	if d.included == nil {
		d.included = map[string]*value.Dict{}
	}
	d.included[requester] = d.included[requester].Clone().Update(variables)
}

// varsFiles lists the files of variables from which the requester can have included a template.
func (c *claim) varsFiles() []*value.Dict {
	files := append(c.executor.VarsFiles(), c.included)
	if requesters := c.release.Requesters[c.request.Play]; requesters != nil {
		for _, file := range requesters.VarsFiles {
			files = append(files, file.Vars)
		}
	}
	return files
}
