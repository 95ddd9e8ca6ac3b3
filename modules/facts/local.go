package facts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/py/configparser"
	"krikri/modules/sdk"
)

func localFacts(p *probe) *sdk.Dict {
	local := sdk.NewDict()
	entries, _ := os.ReadDir(p.factPath)
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), ".fact")
		if !ok || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		v, err := p.localFact(filepath.Join(p.factPath, entry.Name()))
		if err != nil {
			p.Warnf("%v", err)
			v = sdk.Str(err.Error())
		}
		local.Set(name, v)
	}
	return sdk.DictOf("local", local)
}

// localFact reads a file, or runs it, and takes the text as JSON or else as INI.
func (p *probe) localFact(path string) (sdk.Value, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("Could not stat fact (%s): %s", path, sdk.OSErrorText(err))
	}
	var data []byte
	if info.Mode()&0o100 == 0 {
		data, _ = sdk.ReadFile(path)
	} else {
		out, err := p.Query(sdk.Cmd{Argv: []string{path}, Timeout: p.timeLeft()})
		switch {
		case err != nil:
			return nil, fmt.Errorf("Could not execute fact script (%s): %s", path, sdk.Strerror(err))
		case out.TimedOut:
			return nil, fmt.Errorf("Could not execute fact script (%s): it did not end within gather_timeout", path)
		case out.RC != 0:
			return nil, fmt.Errorf("Failure executing fact script (%s), rc: %d, err: %s", path, out.RC, out.Stderr)
		}
		data = []byte(out.Stdout)
	}
	if v, err := sdk.ParseJSON(data); err == nil {
		return v, nil
	}
	sections, err := configparser.Parse(string(data), configparser.Dialect{})
	if err != nil {
		return nil, fmt.Errorf("error loading facts as JSON or ini - please check content: %s", path)
	}
	fact, err := iniFact(sections)
	if err != nil {
		return nil, fmt.Errorf("error loading facts as ini - please check content: %s (%w)", path, err)
	}
	return fact, nil
}

// iniFact returns each section's options, with the defaults and with each %(name)s replaced.
func iniFact(sections []*configparser.Section) (*sdk.Dict, error) {
	var defaults []configparser.Option
	for _, section := range sections {
		if section.Name == configparser.Defaults {
			defaults = section.Options
		}
	}
	fact := sdk.NewDict()
	for _, section := range sections {
		if section.Name == configparser.Defaults {
			continue
		}
		options, err := interpolated(slices.Concat(defaults, section.Options))
		if err != nil {
			return nil, err
		}
		fact.Set(section.Name, options)
	}
	return fact, nil
}

// interpolated returns the values of options. Of two with one name, the later holds.
func interpolated(options []configparser.Option) (*sdk.Dict, error) {
	written := map[string]string{}
	for _, option := range options {
		written[option.Name] = option.Value
	}
	lookUp := func(name string) (string, bool) {
		text, found := written[strings.ToLower(name)]
		return text, found
	}
	values := sdk.NewDict()
	for _, option := range options {
		text, err := configparser.Interpolate(written[option.Name], lookUp)
		if err != nil {
			return nil, err
		}
		values.Set(option.Name, sdk.Str(text))
	}
	return values, nil
}

func (p *probe) foreignFacts(argv ...string) *sdk.Dict {
	out, _ := p.output(argv...)
	v, _ := sdk.ParseJSON([]byte(out))
	facts, _ := v.(*sdk.Dict)
	return facts
}

func facter(p *probe) *sdk.Dict {
	return p.foreignFacts(sdk.Pick(p.HasProgram("facter"), "facter", "/opt/puppetlabs/bin/facter"), "--json")
}

func ohai(p *probe) *sdk.Dict { return p.foreignFacts("ohai") }
