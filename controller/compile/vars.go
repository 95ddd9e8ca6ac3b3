package compile

import (
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja"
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
		name, err := p.Engine.Context(p.Static).Resolve(written)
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
		candidates := play.Candidates(p.VarsFileDirs(), expandHome(value.Text(name)))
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

func (p *Play) varsUnit(key string, files []string) *play.VarsFile {
	if unit := p.Units.VarsFiles[key]; unit != nil {
		return unit
	}
	unit := &play.VarsFile{}
	for _, file := range files {
		loaded, err := p.Loader.Load(file)
		vars, isDict := loaded.(*value.Dict)
		if err == nil && !isDict && !value.IsNone(loaded) {
			err = parseError(diag.Pos{}, "%s must be stored as a dictionary/hash", file)
		}
		switch {
		case err != nil:
			unit.Vars, unit.Err = nil, diag.From(err)
		case unit.Err != nil:
		case unit.Vars == nil:
			unit.Vars = vars
		case vars != nil && p.Config.HashBehaviour == "merge":
			unit.Vars, _ = value.Merge(unit.Vars, vars).(*value.Dict)
		default:
			unit.Vars = unit.Vars.Clone().Update(vars)
		}
	}
	p.add(play.Units{VarsFiles: map[string]*play.VarsFile{key: unit}})
	return unit
}
