package secrets

import (
	"krikri/internal/control"
	"krikri/internal/masking"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// LearnDocuments makes known the secrets of a host's share and its bundles.
func LearnDocuments(known *masking.Known, share *play.Share, bundles []play.Bundle) {
	learn := func(holder play.Holder) {
		for _, v := range holder.Vars.Values() {
			known.AddMarked(v)
		}
	}
	share.EachHolder(learn)
	for _, bundle := range bundles {
		bundle.EachHolder(learn)
		if bundle.Fleet != nil {
			learnEnvironment(known, bundle.Fleet.Settings.Env)
		}
	}
	if share.Control == nil {
		return
	}
	for _, answers := range share.Control.Answers {
		for _, answer := range answers {
			if answer.Secret {
				known.Add(string(answer.Data))
				known.AddMarked(value.MarkSecret(answer.Items.Value))
			}
		}
	}
}

func learnEnvironment(known *masking.Known, variables map[string]string) {
	for name, text := range variables {
		if !control.IsPlainVariable(name) {
			known.Add(text)
		}
	}
}

// LearnFiles makes known the content of a release's secret files. One that cannot be opened
// fails the task that reads it.
func LearnFiles(known *masking.Known, files *project.Tree) {
	if known == nil {
		return
	}
	for published := range files.Opened {
		path := files.Local(published)
		if info, err := files.Stat(path); err == nil && info.Size() <= masking.MaxLength {
			text, _, _ := files.ReadFile(path)
			known.Add(string(text))
		}
	}
}
