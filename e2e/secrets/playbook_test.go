package secrets

import (
	"encoding/json"
	"strings"
)

// A task holds a task's keywords, and options those of its module.
type (
	task    map[string]any
	options map[string]any
)

type play struct {
	Hosts       string   `json:"hosts"`
	GatherFacts bool     `json:"gather_facts"`
	VarsFiles   []string `json:"vars_files,omitempty"`
	Roles       []string `json:"roles,omitempty"`
	Tasks       []task   `json:"tasks"`
}

// asYAML returns a list with each item on a line of its own.
func asYAML[T play | task](items []T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, item := range items {
		text.WriteString("- ")
		if err := encoder.Encode(item); err != nil {
			panic(err)
		}
	}
	return text.String()
}

func braces(expression string) string { return "{{ " + expression + " }}" }
