package preview

import (
	"maps"
	"slices"
	"strings"

	"krikri/internal/control"
	"krikri/internal/value"
	"krikri/protocol/operator"
	"krikri/protocol/play"
	"krikri/protocol/release"
)

// The labels of secrets that are no variables of Ansible's.
const (
	environmentLabel = "environment: "
	lookupLabel      = "lookup: "
)

// BundleSecrets returns the labels of the secrets in a document that several hosts get.
func BundleSecrets(document []byte) (labels []string, err error) {
	var bundle play.Bundle
	if err := play.BundleFormat.Unmarshal(document, &bundle); err != nil {
		return nil, err
	}
	bundle.EachHolder(func(holder play.Holder) { labels = append(labels, secretsIn(holder)...) })
	if bundle.Fleet != nil {
		labels = append(labels, secretsInEnvironment(bundle.Fleet.Settings.Env)...)
	}
	return labels, nil
}

func secretsIn(holder play.Holder) (labels []string) {
	for name, v := range holder.Vars.Named() {
		if value.HasSecret(v) {
			labels = append(labels, holder.Label+name)
		}
	}
	return labels
}

func secretsInEnvironment(env map[string]string) (labels []string) {
	for name := range env {
		if !control.IsPlainVariable(name) {
			labels = append(labels, environmentLabel+name)
		}
	}
	return labels
}

// Secrets lists all that a host holds, given its own document, the labels of those in its
// bundles, and the paths of its files.
func Secrets(document []byte, inBundles, paths []string) ([]operator.Secret, error) {
	var share play.Share
	if err := play.ShareFormat.Unmarshal(document, &share); err != nil {
		return nil, err
	}
	labels := slices.Concat(inBundles, secretsInEnvironment(share.Env))
	share.EachHolder(func(holder play.Holder) { labels = append(labels, secretsIn(holder)...) })
	for id, part := range share.Secrets {
		if value.HasSecret(part.Value) {
			labels = append(labels, play.LabelOf(id))
		}
	}
	secrets := map[string]operator.Secret{}
	for _, label := range labels {
		// A host that stands for localhost has the variables of the group "all" twice.
		if own, isLocalhosts := strings.CutPrefix(label, "localhost: "); !isLocalhosts || !slices.Contains(labels, own) {
			secrets[label] = variableSecret(label, share.Needs)
		}
	}
	addAnswers(secrets, share.Control)
	addFiles(secrets, paths, share.Needs)
	return slices.SortedFunc(maps.Values(secrets), func(a, b operator.Secret) int { return strings.Compare(a.Label, b.Label) }), nil
}

// variableSecret describes the secret of a label, with the need that fits it best.
func variableSecret(label string, needs []play.Need) operator.Secret {
	secret := operator.Secret{Label: label, Name: label}
	if at := strings.LastIndex(label, ": "); at >= 0 {
		secret.Name = label[at+len(": "):]
	}
	isOfPeer := func(need play.Need) bool { return need.Name == secret.Name && label == need.Peer+": "+need.Name }
	isOwn := func(need play.Need) bool { return need.Name == secret.Name && need.Peer == "" }
	at := slices.IndexFunc(needs, isOfPeer)
	if at < 0 {
		at = slices.IndexFunc(needs, isOwn)
	}
	if at >= 0 {
		secret = withNeed(secret, needs[at])
	}
	return secret
}

func withNeed(secret operator.Secret, need play.Need) operator.Secret {
	secret.Task = need.Task
	secret.For = need.For
	secret.Shared = need.Task == ""
	if need.Origin.File != "" {
		secret.Place = need.Origin.String()
	}
	return secret
}

func addAnswers(secrets map[string]operator.Secret, machine *play.Control) {
	if machine == nil {
		return
	}
	for _, answers := range machine.Answers {
		for _, answer := range answers {
			if answer.Secret {
				secrets[lookupLabel+answer.Label] = operator.Secret{Label: lookupLabel + answer.Label, Name: answer.Label}
			}
		}
	}
}

// addFiles adds the vaulted files among some, and those that a need names.
func addFiles(secrets map[string]operator.Secret, paths []string, needs []play.Need) {
	for _, stored := range paths {
		path, isVaulted := strings.CutPrefix(stored, release.OpenedRoot)
		secret := operator.Secret{Label: path, Name: path, IsFile: true}
		if at := slices.IndexFunc(needs, func(need play.Need) bool { return need.Name == path }); at >= 0 {
			secrets[path] = withNeed(secret, needs[at])
		} else if isVaulted {
			secrets[path] = secret
		}
	}
}
