package pyre

import "strings"

// A charSet gathers the members of a pair of brackets.
//
// regexp2 misjudges a set that holds \D, \S or \W beside another category, and makes such
// sets itself when it joins alternatives. So those three never reach it.
type charSet struct {
	// members holds all other members, as they are written within brackets.
	members string
	// opposites holds the category, such as \w, of each \D, \S or \W among the members.
	opposites []string
}

// add takes in a member as regexp2 writes it.
func (s *charSet) add(member string) {
	if member == `\D` || member == `\S` || member == `\W` {
		s.opposites = append(s.opposites, strings.ToLower(member))
	} else {
		s.members += member
	}
}

// pattern returns what matches one character of the set or, if negated, one outside it.
func (s *charSet) pattern(negated bool) string {
	if negated {
		return s.outside()
	}
	var choices []string
	for _, category := range s.opposites {
		if strings.Contains(s.members, category) {
			return "(?s:.)"
		}
		choices = append(choices, "[^"+category+"]")
	}
	if s.members != "" {
		choices = append(choices, "["+s.members+"]")
	}
	if len(choices) == 1 {
		return choices[0]
	}
	// The choices may overlap, so only the first that fits is tried.
	return "(?>" + strings.Join(choices, "|") + ")"
}

// outside returns what matches a character that is no member, and so is in each opposite's category.
func (s *charSet) outside() string {
	if len(s.opposites) == 0 {
		return "[^" + s.members + "]"
	}
	var conditions string
	if s.members != "" {
		conditions = "(?![" + s.members + "])"
	}
	for _, category := range s.opposites[1:] {
		conditions += "(?=" + category + ")"
	}
	return "(?:" + conditions + s.opposites[0] + ")"
}
