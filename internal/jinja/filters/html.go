package filters

import (
	"fmt"
	"html"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func htmlFilters() []*py.Def {
	return []*py.Def{
		py.Define("escape e", "", func(c *py.Call) (value.Value, error) {
			if m, ok := c.In.(py.Markup); ok {
				return m, nil
			}
			return py.Escape(value.Str(c.Text())), nil
		}, py.Exact),
		py.Define("forceescape", "", func(c *py.Call) (value.Value, error) { return py.Escape(value.Str(c.Text())), nil }),
		py.Define("safe", "", func(c *py.Call) (value.Value, error) { return py.Markup(c.Text()), nil }),
		textual("striptags", "", func(_ *py.Call, s string) string {
			return html.UnescapeString(strings.Join(strings.FieldsFunc(remove(remove(s, "<!--", "-->"), "<", ">"), py.IsSpace), " "))
		}),
		py.Define("xmlattr", "autospace=True", xmlAttributes),
		textual("urlize", "trim_url_limit=None, nofollow=False, target=None, rel=None, extra_schemes=None", urlize),
	}
}

// remove drops each stretch from an opening to the next closing.
func remove(s, opening, closing string) string {
	var kept strings.Builder
	for {
		before, inside, opens := strings.Cut(s, opening)
		_, after, closes := strings.Cut(inside, closing)
		if !opens || !closes {
			return kept.String() + s
		}
		kept.WriteString(before)
		s = after
	}
}

func xmlAttributes(c *py.Call) (value.Value, error) {
	var pairs []string
	for name, v := range dictOf(c, c.In).Named() {
		if value.IsNone(v) || py.IsUndefined(v) {
			continue
		}
		if strings.ContainsAny(name, " \t\n\r\f\v/>=") {
			return nil, fmt.Errorf("Invalid character in attribute name: %s", value.Repr(value.Str(name)))
		}
		c.Fail(py.Check(v))
		pairs = append(pairs, fmt.Sprintf(`%s="%s"`, py.Escape(value.Str(name)), py.Escape(v)))
	}
	if len(pairs) > 0 && c.Bool("autospace") {
		pairs = slices.Insert(pairs, 0, "")
	}
	return value.Str(strings.Join(pairs, " ")), nil
}

type linkPatterns struct{ word, named, address, mail *regexp.Regexp }

var links = sync.OnceValue(func() linkPatterns {
	const label, tail = `[\pL\pN_%-]+\.`, `(?::\d{1,5})?(?:[/?#]\S*)?$`
	return linkPatterns{
		word: regexp.MustCompile(`\S+`),
		named: regexp.MustCompile(`(?i)^(?:(?:https?://|www\.)(?:` + label + `)*(?:[a-z]{2,63}|xn--[\w%]+)|` +
			`(?:[\pL\pN_%-]{2,63}\.)+(?:com|net|int|edu|gov|org|info|mil))` + tail),
		address: regexp.MustCompile(`(?i)^https?://(?:(\d{1,3}(?:\.\d{1,3}){3})|\[([\da-f:]+)\])` + tail),
		mail:    regexp.MustCompile(`^\S+@\w[\w.-]*\.\w+$`),
	}
})

func isWebLink(text string) bool {
	if m := links().address.FindStringSubmatch(text); m != nil {
		_, err := netip.ParseAddr(m[2])
		return m[1] != "" || err == nil
	}
	return links().named.MatchString(text)
}

// punctuation splits a word into what surrounds a link and the link itself.
func punctuation(word string) (before, link, after string) {
	strip := func(cut func(s, affix string) (string, bool), affixes ...string) {
		for found := true; found; {
			found = slices.ContainsFunc(affixes, func(affix string) (ok bool) {
				link, ok = cut(link, affix)
				return ok
			})
		}
	}
	link = word
	strip(strings.CutPrefix, "(", "&lt;")
	before = word[:len(word)-len(link)]
	strip(strings.CutSuffix, ")", ".", ",", "&gt;")
	after = word[len(before)+len(link):]
	for _, pair := range [][2]string{{"(", ")"}, {"&lt;", "&gt;"}} {
		for strings.Count(link, pair[0]) > strings.Count(link, pair[1]) && strings.Contains(after, pair[1]) {
			end := strings.Index(after, pair[1]) + len(pair[1])
			link, after = link+after[:end], after[end:]
		}
	}
	return before, link, after
}

func urlize(c *py.Call, s string) string {
	relations := []string{"noopener"}
	if c.Given("rel") {
		relations = append(relations, strings.Fields(c.Str("rel"))...)
	}
	if c.Bool("nofollow") {
		relations = append(relations, "nofollow")
	}
	slices.Sort(relations)
	attributes := fmt.Sprintf(` rel="%s"`, py.Escape(value.Str(strings.Join(slices.Compact(relations), " "))))
	if c.Bool("target") {
		attributes += fmt.Sprintf(` target="%s"`, py.Escape(c.Arg("target")))
	}
	var schemes []value.Value
	if c.Given("extra_schemes") {
		schemes = c.ItemsOf(c.Arg("extra_schemes"))
	}
	return links().word.ReplaceAllStringFunc(string(py.Escape(value.Str(s))), func(word string) string {
		before, link, after := punctuation(word)
		anchor := func(href, attributes, shown string) string {
			return fmt.Sprintf(`%s<a href="%s"%s>%s</a>%s`, before, href, attributes, shown, after)
		}
		address, explicit := strings.CutPrefix(link, "mailto:")
		switch {
		case isWebLink(link):
			href, chars := link, py.Chars(link)
			if !strings.HasPrefix(link, "http://") && !strings.HasPrefix(link, "https://") {
				href = "https://" + link
			}
			if c.Given("trim_url_limit") && len(chars) > c.Int("trim_url_limit") {
				link = strings.Join(chars[:max(0, c.Int("trim_url_limit"))], "") + "..."
			}
			return anchor(href, attributes, link)
		case links().mail.MatchString(address) && (explicit || !strings.HasPrefix(link, "www.") && link[0] != '@' && !strings.Contains(link, ":")):
			return anchor("mailto:"+address, "", address)
		case slices.ContainsFunc(schemes, func(v value.Value) bool { return link != c.StrOf(v) && strings.HasPrefix(link, c.StrOf(v)) }):
			return anchor(link, attributes, link)
		}
		return word
	})
}
