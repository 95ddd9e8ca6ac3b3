package executor

import (
	"fmt"
	"path/filepath"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// secretKeeper follows secrets through one attempt: into the files that it writes, out of
// those that it shows, and on to the host that has delegated it.
type secretKeeper struct{ *actionRun }

// These name the arguments and fields that hold the path of the file which a module writes, or reads.
var (
	writtenPathKeys = []string{"dest", "path", "name", "destfile", "file", "sysctl_file", "keyfile", "backup_file", "backup"}
	readPathKeys    = []string{"src", "source"}
)

// followFiles records the files that a call has written from a secret. If the result shows
// such a file, it marks the task.
func (k secretKeeper) followFiles(answer *module.Result) {
	files := k.run.secretFiles
	isSecret := k.Secret() || k.call.NoLog
	if k.eval.traits.Inside || files == nil || (!isSecret && files.IsEmpty()) {
		return
	}
	written := k.paths(answer, writtenPathKeys)
	readsSecretFile := k.readsOwnSource() && slices.ContainsFunc(k.paths(answer, readPathKeys), files.Has)
	editsSecretFile := slices.ContainsFunc(written, files.Has)
	showsFile := value.Truth(get(answer.Fields, "diff")) || answer.Fields.Has("content")
	if showsFile && (readsSecretFile || editsSecretFile) {
		k.eval.templates.NoteSecret(nil)
	}
	// The backup of a file that holds a secret holds it too.
	if !isSecret && !readsSecretFile && !editsSecretFile {
		return
	}
	for _, path := range written {
		if err := files.Add(path); err != nil {
			k.Warn(fmt.Sprintf("cannot record that %s holds a secret, so a later diff may show it: %v", path, err))
		}
	}
}

// readsOwnSource reports whether the module's src is a file of this host.
func (k secretKeeper) readsOwnSource() bool {
	return k.eval.traits.SendsSource(catalog.Rendered(k.call.Args)) != catalog.Yes
}

// paths returns what a call's arguments and its result hold under some keys.
func (k secretKeeper) paths(answer *module.Result, keys []string) (paths []string) {
	for _, fields := range []*value.Dict{k.call.Args, answer.Fields} {
		for _, key := range keys {
			text, isText := get(fields, key).(value.String)
			if !isText {
				continue
			}
			if path := ospath.ExpandUser(text.Text); filepath.IsAbs(path) {
				paths = append(paths, path)
			} else if k.call.Dir != "" {
				paths = append(paths, filepath.Join(k.call.Dir, path))
			}
		}
	}
	return paths
}

// learn makes known what an attempt has made of secrets, and what it registers under no_log.
func (k secretKeeper) learn(r *result) {
	known := k.run.known
	if known == nil || (!r.Secret && !r.NoLog) {
		return
	}
	k.eval.templates.Used().Teach(known)
	if r.NoLog && k.eval.nearest(play.Register) != nil {
		known.AddMarked(value.MarkSecret(get(r.Fields, "stdout")))
	}
}

// tellRequester says which pieces of a delegated task's answer are secret, since the requester
// may know none of them. Where nothing will read them there, they do not go at all.
func (k secretKeeper) tellRequester(served *gate.DelegationResult) {
	used := k.eval.templates.Used()
	used.Teach(k.run.known)
	finder, isComplete := k.run.known.With(used)
	served.Secret = served.Secret || k.Secret()
	served.NamesAllSecrets = isComplete
	cleared := masking.Clearer(func(text string) string {
		for _, piece := range finder.Within(text) {
			if !slices.Contains(served.Secrets, piece) && len(served.Secrets) < gate.MaxSecretPieces {
				served.Secrets = append(served.Secrets, piece)
			}
		}
		return text
	})
	if k.isResultUnused() {
		cleared = finder.Clear
	}
	served.Err = cleared.Error(served.Err)
	if answer := served.Result; answer != nil {
		clearAnswer(answer, cleared)
	}
	if len(served.Secrets) == gate.MaxSecretPieces {
		served.Secret = true
		served.NamesAllSecrets = false
	}
}

// isResultUnused reports whether no task and no operator's terminal will get the result's texts.
func (k secretKeeper) isResultUnused() bool {
	isLive := k.run.settings.Localhost == play.Localhost
	readsResult := func(keyword play.Keyword) bool { return k.eval.nearest(keyword) != nil }
	keywords := []play.Keyword{play.Register, play.ChangedWhen, play.FailedWhen, play.Until}
	return !isLive && !k.eval.scope.hasRescue && !slices.ContainsFunc(keywords, readsResult)
}

func clearAnswer(answer *module.Result, cleared masking.Clearer) {
	for name, field := range answer.Fields.Named() {
		if name != "ansible_facts" {
			answer.Fields.Set(name, cleared.Value(field))
		}
	}
	answer.Invocation = cleared.Dict(answer.Invocation)
	answer.Cause = cleared(answer.Cause)
	for i, warning := range answer.Warnings {
		answer.Warnings[i] = cleared(warning)
	}
}

// HeardOfSecrets implements delegation.Attempt.
func (a *actionRun) HeardOfSecrets(served *gate.DelegationResult) {
	for _, piece := range served.Secrets {
		a.run.known.Add(piece)
	}
	switch {
	case served.Secret && served.NamesAllSecrets:
		a.eval.templates.NoteSecret(value.Strings(served.Secrets))
	case served.Secret:
		a.UsedSecret()
	}
}

// redacted returns variables as include_vars shows them, with a word in the place of each secret.
func redacted(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Secret:
		return value.Str("<redacted>")
	case value.Unavailable:
		if v.Err.Kind == diag.Withheld {
			return value.Str("<redacted>")
		}
	case *value.List:
		items := value.NewList()
		for _, item := range v.Items() {
			items.Append(redacted(item))
		}
		return items
	case *value.Dict:
		members := value.NewDict()
		for key, item := range v.All() {
			members.SetKey(key, redacted(item))
		}
		return members
	}
	return v
}
