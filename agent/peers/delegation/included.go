package delegation

import (
	"maps"
	"slices"

	"krikri/internal/value"
	"krikri/protocol/play"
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

// withOwnText returns a requester's included variables, with the author's text from this
// host's release in place of each that is the same. Only that text is rendered, so a
// lookup within it is made here as it is on the requester.
func (c *claim) withOwnText(included *value.Dict) *value.Dict {
	restored := value.NewDict()
	for name, v := range included.Named() {
		if own := c.findOwnText(name, v); own != nil {
			v = own
		}
		restored.Set(name, v)
	}
	return restored
}

func (c *claim) findOwnText(name string, brought value.Value) value.Value {
	looksLikeTemplate := func(v value.Value) bool {
		text, isText := v.(value.String)
		return isText && value.HasTemplateSyntax(text.Text)
	}
	if !value.Contains(brought, looksLikeTemplate) {
		return nil
	}
	if own, ok := c.included.Get(name); ok && value.Equal(own, brought) {
		return own
	}
	for _, file := range c.varsFiles() {
		if own, ok := file.Vars.Get(name); ok && value.Equal(own, brought) {
			return own
		}
		// The option name of include_vars makes one variable of a whole file.
		if file.Vars != nil && value.Equal(file.Vars, brought) {
			return file.Vars
		}
	}
	return nil
}

// varsFiles lists the files of variables that the release holds for any host.
func (c *claim) varsFiles() (files []*play.VarsFile) {
	for _, p := range c.release.Plays {
		files = slices.AppendSeq(files, maps.Values(p.Units.VarsFiles))
	}
	if requesters := c.release.Requesters[c.request.Play]; requesters != nil {
		files = slices.AppendSeq(files, maps.Values(requesters.VarsFiles))
	}
	return files
}
