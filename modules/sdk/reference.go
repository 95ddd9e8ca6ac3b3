package sdk

import (
	"fmt"
	"slices"
	"strings"
)

// Reference returns the module's section of a Markdown reference page. The
// options of FileAttrs are only named; FileAttrsReference describes them.
func (m *Module) Reference() (string, error) {
	options, err := m.Options()
	if err != nil {
		return "", err
	}
	var page strings.Builder
	fmt.Fprintf(&page, "## %s\n\n%s\n\n", m.Name, m.Doc)
	traits := []string{Pick(m.Check, "Predicts in check mode.", "Skipped in check mode.")}
	if m.Diff {
		traits = append(traits, "Shows a diff.")
	}
	if m.Terminal {
		traits = append(traits, "Uses a real terminal.")
	}
	if m.Also != nil {
		traits = append(traits, "Also named "+codeList(m.Also)+".")
	}
	shared := fileAttrOptions()
	own := slices.DeleteFunc(slices.Clone(options), func(o Option) bool {
		return slices.ContainsFunc(shared, func(s Option) bool { return s.Name == o.Name && s.Doc == o.Doc })
	})
	if len(own) < len(options) {
		traits = append(traits, "Takes the [file attributes](#file-attributes).")
	}
	page.WriteString(strings.Join(traits, " ") + "\n")
	if table := optionTable(own); table != "" {
		page.WriteString("\n" + table)
	}
	return page.String(), nil
}

// FileAttrsReference returns the section that describes the options of FileAttrs.
func FileAttrsReference() string { return "## File attributes\n\n" + optionTable(fileAttrOptions()) }

func fileAttrOptions() []Option {
	options, _ := New[FileAttrs](Spec{}, nil).Options()
	return options
}

func optionTable(options []Option) string {
	rows := optionRows(options, "")
	if rows == "" {
		return ""
	}
	return "| Option | Type | Default | Meaning |\n|---|---|---|---|\n" + rows
}

func optionRows(options []Option, prefix string) string {
	var rows strings.Builder
	for _, o := range options {
		if o.Hidden {
			continue
		}
		kind, fallback, meaning := string(o.Type), Pick(o.Required, "required", ""), o.Doc
		if o.Elements != "" {
			kind += " of " + string(o.Elements)
		}
		if o.Default != nil {
			text, _ := FormatJSON(o.Default)
			fallback = "`" + text + "`"
		}
		if o.Choices != nil {
			meaning += " One of " + codeList(o.Choices) + "."
		}
		if o.NoLog {
			meaning += " Masked in results."
		}
		cells := []string{codeList(append([]string{prefix + o.Name}, o.Aliases...)), kind, fallback, meaning}
		for _, cell := range cells {
			rows.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		rows.WriteString("|\n" + optionRows(o.Suboptions, prefix+o.Name+"."))
	}
	return rows.String()
}

func codeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
