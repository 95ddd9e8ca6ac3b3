package compile

import (
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// readVariables gathers a play's vars, the answers to its prompts, and those of
// its vars_files whose names need no host.
func (p *Play) readVariables(imported *value.Dict) error {
	vars, err := variables(p.keys)
	if err != nil {
		return err
	}
	p.Vars = vars.Clone().Update(imported)
	scope := jinja.Vars(p.Vars)
	p.Static = p.outermost(scope, p.Dir, nil)
	if err := p.readPrompts(); err != nil {
		return err
	}
	for _, entry := range play.AsList(get(p.keys, "vars_files")) {
		p.VarsFiles = append(p.VarsFiles, value.Box{Value: entry})
		file, err := p.staticVarsFile(entry)
		if err != nil {
			return err
		}
		scope = jinja.Over(file, scope)
		p.Static = p.outermost(scope, p.Dir, nil)
	}
	return nil
}

func (p *Play) staticVarsFile(entry value.Value) (*value.Dict, error) {
	for _, written := range play.AsList(entry) {
		name, err := p.renderer.Context(p.Static).Resolve(written)
		if diag.Is(err, diag.Undefined) {
			p.Warn(diag.Errorf(value.OriginOf(written), "skipping vars_file item due to an undefined variable"))
			return nil, nil
		}
		if _, isText := name.(value.String); err == nil && !isText {
			err = parseError(p.Origin, "Invalid `vars_files` value of type '%s'.", name.Type()).
				WithHelp("A `vars_files` value should either be a string or list of strings.")
		}
		if err != nil {
			return nil, err
		}
		candidates := play.Candidates(p.VarsFileDirs(), ospath.ExpandUser(value.Text(name)))
		if i := slices.IndexFunc(candidates, exists); i >= 0 {
			file := p.LoadVars(candidates[i])
			if file.Err != nil {
				return nil, diag.Wrap(file.Err, value.OriginOf(written), "Error reading `vars_files` file '%s'.", value.Text(name)).Of(diag.Parse)
			}
			return file.Vars, nil
		}
	}
	return nil, nil
}

// LoadVars adds a file of variables to the play. A fault is held by the unit.
func (p *Play) LoadVars(path string) *play.VarsFile { return p.varsUnit(path, []string{path}) }

// varsUnit returns the unit with a key, which it makes of some files if it is new.
func (p *Play) varsUnit(key string, files []string) *play.VarsFile {
	if unit := p.Units.VarsFiles[key]; unit != nil {
		return unit
	}
	unit := &play.VarsFile{}
	for _, file := range files {
		vars, err := p.readVarsFile(file)
		if err != nil {
			unit = &play.VarsFile{Err: diag.From(err)}
		} else if unit.Err == nil {
			unit.Vars = p.combine(unit.Vars, vars)
		}
	}
	p.add(play.Units{VarsFiles: map[string]*play.VarsFile{key: unit}})
	return unit
}

// readVarsFile returns a file's variables, which are nil if it is empty.
func (c *compiler) readVarsFile(path string) (*value.Dict, error) {
	loaded, err := c.Loader.Load(path)
	if err != nil {
		return nil, err
	}
	vars, isDict := loaded.(*value.Dict)
	if !isDict && !value.IsNone(loaded) {
		return nil, parseError(diag.Pos{}, "%s must be stored as a dictionary/hash", path)
	}
	return vars, nil
}

// combine lays variables over others, as hash_behaviour says. It changes neither.
func (c *compiler) combine(under, over *value.Dict) *value.Dict {
	if under == nil {
		return over
	}
	if over != nil && c.Config.HashBehaviour == "merge" {
		merged, _ := value.Merge(under, over).(*value.Dict)
		return merged
	}
	return under.Clone().Update(over)
}
