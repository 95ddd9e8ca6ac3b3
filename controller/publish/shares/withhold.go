package shares

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/py/fnmatch"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A receiver cuts secrets down to what one host needs, and notes why it gets the rest.
type receiver struct {
	b     *Builder
	host  string
	needs *hostNeeds
	// secrets and env become those of its share, and files those private files that it gets.
	secrets map[string]value.Box
	env     map[string]string
	files   wanted
	reasons map[play.Need]bool
}

func (b *Builder) newReceiver(host string) *receiver {
	return &receiver{b: b, host: host, needs: b.secretPlan.of(b.ReaderName(host)), files: wanted{}, reasons: map[play.Need]bool{}}
}

// isShared reports whether --share names a variable.
func (b *Builder) isShared(name string) bool {
	return slices.ContainsFunc(b.options.Share, func(glob string) bool { return fnmatch.Match(glob, name) })
}

// checkShared refuses a --share that has named no secret.
func (c *content) checkShared() error {
	for _, glob := range c.b.options.Share {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(c.secretNames)), func(name string) bool { return fnmatch.Match(glob, name) }) {
			return diag.Errorf(diag.Pos{}, "cannot --share %q: no host of these plays has a secret variable of that name", glob).
				WithHelp("Give the name that the note or the error has. For a file, use --include.")
		}
	}
	return nil
}

func (r *receiver) noteReason(name, peer string, why reason) {
	need := play.Need{Name: name, Peer: peer}
	if why.requester != r.host {
		need.For = why.requester
	}
	if task := why.task; task != nil {
		need.Origin = task.Origin
		need.Task = cmp.Or(value.Text(task.Action.Value), "the play")
		if task.Outer == nil {
			need.Task = "the play"
		} else if !task.Name.IsZero() && !value.HasSecret(task.Name.Value) {
			need.Task = title(task)
		}
	}
	r.reasons[need] = true
}

// sortedReasons returns the Needs of the host's share.
func (r *receiver) sortedReasons() []play.Need {
	return slices.SortedFunc(maps.Keys(r.reasons), func(a, b play.Need) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
}

// A placedSecret is a secret in one holder of a document.
type placedSecret struct {
	holder play.Holder
	name   string
	value  value.Value
	key    secretKey
	// play is the index of the play of a task's argument.
	play int
}

// partOf returns as much of a secret as the host needs. It is nil if that is nothing.
func (r *receiver) partOf(s placedSecret) value.Value {
	whole := s.value
	if play.IsPassword(s.name) {
		whole = value.MarkSecret(whole)
	}
	switch s.holder.Kind {
	case play.OfTask:
		why, isNeeded := r.needs.args[taskKey{s.play, s.holder.Task.ID}]
		if !isNeeded {
			return nil
		}
		r.noteReason(s.name, "", why)
		return whole
	case play.OfPeer:
		if !r.needs.readsOf(s.holder.Peer, s.name) {
			return ifSetting(s.name, whole)
		}
		r.noteReason(s.name, s.holder.Peer, cmp.Or(r.needs.peerReason[s.name], r.needs.peerReason[""]))
		return whole
	case play.OfRun:
	}
	need := r.needs.variables[s.key]
	switch {
	case r.b.isShared(s.name):
		r.noteReason(s.name, "", reason{})
		return whole
	case need == nil:
		return cmp.Or(ifSetting(s.name, whole), r.pruned(s.name, whole, nil, false))
	}
	r.noteReason(s.name, "", need.reason)
	return r.pruned(s.name, whole, need.parts, false)
}

// ifSetting returns a variable's value if it says where or as whom modules run, which no task need name. Otherwise it returns nil.
func ifSetting(name string, v value.Value) value.Value {
	if slices.Contains(magic.Settings(), name) {
		return v
	}
	return nil
}

// pruned returns a value without the secrets that none of some parts leads to. It is nil if
// nothing is left. isSecret is set within a value that is secret as a whole.
func (r *receiver) pruned(name string, v value.Value, parts [][][]string, isSecret bool) value.Value {
	if slices.ContainsFunc(parts, func(keys [][]string) bool { return len(keys) == 0 }) || (!isSecret && !value.HasSecret(v)) {
		return v
	}
	revealed, isMarked := value.Reveal(v)
	dict, isDict := revealed.(*value.Dict)
	switch {
	case !isDict && len(parts) > 0:
		return v
	case !isDict || (len(parts) == 0 && (isMarked || isSecret)):
		return nil
	}
	kept := dict.Clone()
	withheld := play.Withheld(name)
	for key, member := range dict.All() {
		kept.SetKey(key, cmp.Or(r.pruned(name, member, r.partsWithin(parts, key), isSecret || isMarked), withheld))
	}
	if isMarked {
		return value.MarkSecret(kept)
	}
	return kept
}

// partsWithin returns the rest of those parts that lead through a key. A key that only a run
// can tell is not taken for the name of another host.
func (r *receiver) partsWithin(parts [][][]string, key value.Value) (within [][][]string) {
	text := value.Text(key)
	isOthers := text != r.host && r.b.graph().Has(text)
	for _, keys := range parts {
		if slices.Contains(keys[0], text) || (!isOthers && needs.KeyFits(keys[0], key)) {
			within = append(within, keys[1:])
		}
	}
	return within
}

// eachSecret calls visit with each secret of a holder.
func (c *content) eachSecret(holder play.Holder, index int, visit func(placedSecret)) {
	for name, v := range holder.Vars.Named() {
		if needs.IsSecret(name, v) && !play.IsWithheld(v) {
			c.secretNames[name] = true
			visit(placedSecret{holder: holder, name: name, value: v, key: keyOf(name, v), play: index})
		}
	}
}

// withholdInShare takes out of a host's own document the secrets that it does not need.
func (c *content) withholdInShare(share *play.Share, r *receiver) {
	share.OwnHolders()
	share.EachHolder(func(holder play.Holder) {
		c.eachSecret(holder, 0, func(s placedSecret) {
			holder.Vars.Set(s.name, cmp.Or(r.partOf(s), play.Placeholder("")))
		})
	})
}

// withholdInBundle returns a document that has only the secrets which all of its receivers need alike.
// It gives each of them the others that it needs.
func (c *content) withholdInBundle(key bundleKey, document play.Bundle) (play.Bundle, error) {
	receivers := c.receivers[key]
	hasSecrets := false
	document.EachHolder(func(holder play.Holder) { c.eachSecret(holder, 0, func(placedSecret) { hasSecrets = true }) })
	if document.Fleet != nil {
		document.Fleet.Settings.Env = withholdEnv(document.Fleet.Settings.Env, receivers)
	}
	if !hasSecrets {
		return document, nil
	}
	// The compiled play is shared with other bundles, so a copy is changed.
	var own play.Bundle
	encoded, err := play.BundleFormat.Marshal(document)
	if err == nil {
		err = play.BundleFormat.Unmarshal(encoded, &own)
	}
	if err != nil {
		return own, err
	}
	index := 0
	if key.play != nil {
		index = key.play.Play.Index
	}
	counts := map[string]int{}
	own.EachHolder(func(holder play.Holder) {
		c.eachSecret(holder, index, func(s placedSecret) {
			label := holder.Label + s.name
			counts[label]++
			id := play.SecretID(label, fmt.Sprint(key.kind, index, counts[label]))
			holder.Vars.Set(s.name, distribute(s, id, receivers))
		})
	})
	return own, nil
}

// distribute returns what a bundle is to hold in a secret's place. Unless that serves all its receivers,
// each gets its own part under an id.
func distribute(s placedSecret, id string, receivers []*receiver) value.Value {
	parts := make([]value.Value, len(receivers))
	isAlike := true
	for i, r := range receivers {
		parts[i] = r.partOf(s)
		isAlike = isAlike && isSamePart(parts[0], parts[i])
	}
	if isAlike && len(parts) > 0 {
		return cmp.Or(parts[0], play.Placeholder(""))
	}
	for i, r := range receivers {
		if parts[i] == nil {
			continue
		}
		if r.secrets == nil {
			r.secrets = map[string]value.Box{}
		}
		r.secrets[id] = value.Box{Value: parts[i]}
	}
	return play.Placeholder(id)
}

// isSamePart reports whether two parts of one secret withhold the same of it.
func isSamePart(a, b value.Value) bool {
	if a == nil || b == nil || play.IsWithheld(a) || play.IsWithheld(b) {
		return (a == nil) == (b == nil) && play.IsWithheld(a) == play.IsWithheld(b)
	}
	a, _ = value.Reveal(a)
	b, _ = value.Reveal(b)
	first, isDict := a.(*value.Dict)
	second, _ := b.(*value.Dict)
	return !isDict || first == second || slices.EqualFunc(first.Values(), second.Values(), isSamePart)
}

// withholdEnv returns the variables of --env that all receivers need, and gives each the others that it does.
func withholdEnv(all map[string]string, receivers []*receiver) map[string]string {
	common := maps.Clone(all)
	for name, text := range all {
		if control.IsPlainVariable(name) {
			continue
		}
		readers := slices.DeleteFunc(slices.Clone(receivers), func(r *receiver) bool { return !r.readsEnv(name) })
		if len(readers) == len(receivers) {
			continue
		}
		delete(common, name)
		for _, r := range readers {
			if r.env == nil {
				r.env = map[string]string{}
			}
			r.env[name] = text
		}
	}
	return common
}

func (r *receiver) readsEnv(name string) bool {
	for _, pattern := range slices.Sorted(maps.Keys(r.needs.env)) {
		if needs.Matches(pattern, name) {
			r.noteReason(name, "", r.needs.env[pattern])
			return true
		}
	}
	return false
}

// withoutPrivate returns the files that every receiver of a bundle gets, and gives each the private ones that it needs.
func (c *content) withoutPrivate(key bundleKey, all wanted) wanted {
	common := maps.Clone(all)
	for path, want := range all {
		if !c.b.isByNeed(path, want) {
			continue
		}
		delete(common, path)
		for _, r := range c.receivers[key] {
			r.files[path] |= want
		}
	}
	return common
}

// isByNeed reports whether a wanted file goes only to the hosts that can come to a task which names it.
func (b *Builder) isByNeed(path string, want needs.Want) bool {
	return b.secretPlan.isPrivate[path] && !want.Has(needs.Code)
}

// neededFiles returns some files, without the private ones that the host does not need.
func (r *receiver) neededFiles(all wanted) wanted {
	needed := maps.Clone(all)
	maps.DeleteFunc(needed, func(path string, want needs.Want) bool {
		why, isNeeded := r.needs.files[path]
		if isNeeded {
			r.noteReason(path, "", why)
		}
		return !isNeeded && r.b.isByNeed(path, want)
	})
	return needed
}

// withoutSecretDigests returns a host's answers without what they say of the secrets that a lookup has
// read, such as its token: a weak one could be guessed from its digest. A digest stays only where it
// tells one answer from another.
func withoutSecretDigests(byKey map[string][]*control.Answer) map[string][]*control.Answer {
	cleared := maps.Clone(byKey)
	for key, answers := range byKey {
		cleared[key] = nil
		for _, answer := range answers {
			own := *answer
			own.Saw = maps.Clone(answer.Saw)
			for _, name := range answer.SawSecrets {
				if !slices.ContainsFunc(answers, func(other *control.Answer) bool { return other.Saw[name] != answer.Saw[name] }) {
					delete(own.Saw, name)
				}
			}
			cleared[key] = append(cleared[key], &own)
		}
	}
	return cleared
}

// withoutPasswords blanks the lines of a project's text that name a password for logging in or becoming a user.
func withoutPasswords(text string) string {
	if !strings.Contains(text, "ansible_") {
		return text
	}
	lines := strings.SplitAfter(text, "\n")
	for i, line := range lines {
		if slices.ContainsFunc(word.FindAllString(line, -1), play.IsPassword) {
			lines[i] = "\n"
		}
	}
	return strings.Join(lines, "")
}
