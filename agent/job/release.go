package job

import (
	"errors"
	"maps"

	"krikri/agent/secrets"
	"krikri/internal/project"
	"krikri/internal/project/listing"
	"krikri/protocol/play"
)

// Release is the documents of a release, as one host has opened them.
type Release struct {
	// Host is the agent's own name. Pool is the inventory host that it is a member of, if any.
	Host, Pool string
	Sequence   uint64
	Fleet      *play.Fleet
	Share      *play.Share
	// Plays holds the plays that the host runs or is a delegate of, and Requesters the
	// hosts that may delegate to it. Both are keyed by a play's index.
	Plays      map[int]*play.Play
	Requesters map[int]*play.Requesters
	Files      *project.Tree
}

// Open reads the job's documents, and applies the job's own flags to their settings.
// After an error, the release holds what has been read so far.
func (j *Job) Open() (*Release, error) {
	r := &Release{
		Host:       j.Host,
		Pool:       j.Pool,
		Sequence:   j.Sequence,
		Share:      &play.Share{},
		Plays:      map[int]*play.Play{},
		Requesters: map[int]*play.Requesters{},
		Files:      &project.Tree{Opened: map[string]string{}},
	}
	if err := play.ShareFormat.Unmarshal(j.Share, r.Share); err != nil {
		return r, err
	}
	r.Share.EachHolder(r.Share.Complete)
	maps.Copy(r.Files.Opened, r.Share.Opened)
	var pieces []listing.Piece
	var bundles []play.Bundle
	for _, document := range j.Bundles {
		var bundle play.Bundle
		if err := play.BundleFormat.Unmarshal(document, &bundle); err != nil {
			return r, err
		}
		r.Share.CompleteBundle(bundle)
		bundles = append(bundles, bundle)
		r.add(bundle)
		if bundle.Listed != nil {
			pieces = append(pieces, *bundle.Listed)
		}
	}
	if r.Fleet == nil || r.Fleet.Graph == nil {
		return r, errors.New("cannot run the release: it holds no settings")
	}
	settings := &r.Fleet.Settings
	settings.Check = settings.Check || j.Check
	settings.Display.Verbosity = max(settings.Display.Verbosity, j.Verbosity)
	// A temporary agent reads the project folder itself.
	if !j.Temporary {
		r.Files.Root = j.Root
		r.Files.Reveal = j.Reveal
		r.Files.Checkout = j.Checkout
		if r.Share.Control != nil {
			r.Files.Move = r.Share.Control.Move
		}
		r.Files.WorkDir = r.Files.Local(r.Fleet.WorkDir)
		var err error
		if r.Files.Listing, err = r.listing(pieces); err != nil {
			return r, err
		}
	}
	if j.Known != nil {
		secrets.LearnDocuments(j.Known, r.Share, bundles)
		secrets.LearnFiles(j.Known, r.Files)
	}
	return r, nil
}

// listing returns the project's listing, from its pieces or else from its short form.
func (r *Release) listing(pieces []listing.Piece) (*listing.Listing, error) {
	if pieces == nil {
		return listing.FromPaths(r.Fleet.Files), nil
	}
	return listing.Join(pieces)
}

func (r *Release) add(bundle play.Bundle) {
	if bundle.Fleet != nil {
		r.Fleet = bundle.Fleet
		maps.Copy(r.Files.Opened, bundle.Fleet.Opened)
	}
	if bundle.Requesters != nil {
		r.Requesters[bundle.Requesters.Play] = bundle.Requesters
		maps.Copy(r.Files.Opened, bundle.Requesters.Opened)
	}
	if bundle.Play != nil {
		r.Plays[bundle.Play.Index] = bundle.Play
		maps.Copy(r.Files.Opened, bundle.Play.Opened)
	}
}

// ControlRoot returns the root of the control machine's copy of the project, or "" if that is no enrolled host.
func (r *Release) ControlRoot() string {
	if r.Share.Control == nil {
		return ""
	}
	return r.Share.Control.Root
}
