package server

import (
	"fmt"
	"net/url"
	"strconv"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/gates/standing"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// look returns what fn makes of a snapshot.
func look[T any](s *Server, fn func(*store.Tx) (T, error)) (answer T, err error) {
	err = s.store.Read(func(tx *store.Tx) (err error) { answer, err = fn(tx); return err })
	return answer, err
}

// view answers with what fn makes of a snapshot.
func view[T any](s *Server, c *call, fn func(*store.Tx) (T, error)) error {
	answer, err := look(s, fn)
	if err != nil {
		return err
	}
	return c.sendJSON(answer)
}

// census reads no more than it must if pattern is the name of an enrolled host.
func (s *Server) census(tx *store.Tx, pattern string) *survey.Census {
	if host, enrolled := tx.Host(pattern); enrolled {
		return survey.Count(tx, store.Scope(pattern), s.withSightings(host))
	}
	return survey.Count(tx, store.Everybody, s.hosts(tx))
}

func (s *Server) survey(tx *store.Tx, pattern string) *survey.Survey {
	return survey.Take(s.census(tx, pattern), s.now(), 0)
}

func releasesOf(tx *store.Tx) (operator.Releases, error) {
	list := operator.Releases{Releases: []operator.Release{}}
	for _, r := range tx.Releases() {
		list.Releases = append(list.Releases, survey.Summary(tx, r))
	}
	return list, nil
}

func (s *Server) listReleases(c *call) error { return view(s, c, releasesOf) }

func (s *Server) hostsOf(tx *store.Tx, values url.Values) (operator.Hosts, operator.HostQuery, error) {
	query, err := operator.ParseHostQuery(values)
	if err != nil {
		return operator.Hosts{}, query, api.Errorf(api.Invalid, "%v", err)
	}
	list, err := s.survey(tx, "").Hosts(query, func(host string) []byte { return s.factsOf(tx, host) })
	return list, query, err
}

func (s *Server) listHosts(c *call) error {
	return view(s, c, func(tx *store.Tx) (operator.Hosts, error) {
		list, _, err := s.hostsOf(tx, c.URL.Query())
		return list, err
	})
}

func (s *Server) recap(c *call) error {
	query := c.URL.Query()
	return view(s, c, func(tx *store.Tx) (operator.Recap, error) {
		if which := query.Get("release"); which != "" {
			return s.recapOfRelease(tx, which, query.Get("pattern"))
		}
		return s.survey(tx, query.Get("pattern")).Recap(query.Get("pattern"))
	})
}

// recapOfRelease takes the number of any release, a live one too, or an assignment's name.
func (s *Server) recapOfRelease(tx *store.Tx, which, pattern string) (recap operator.Recap, err error) {
	number, notNumber := strconv.ParseUint(which, 10, 63)
	r, found := tx.Release(number)
	if notNumber == nil && !found {
		return recap, api.Errorf(api.NotFound, "cannot find release %d; see krikri-controller releases", number)
	} else if !found {
		if r, err = findRelease(tx, which); err != nil {
			return recap, err
		}
	}
	if recap, err = survey.Take(s.census(tx, pattern), s.now(), r.Sequence).Recap(pattern); err != nil {
		return recap, err
	}
	plays, err := s.batchesOf(&change{Tx: tx, now: s.now()}, &r)
	if err != nil {
		return recap, fmt.Errorf("cannot read the gates of release %d: %w", r.Sequence, err)
	}
	recap.Stages = survey.Stages(&recap, plays)
	return recap, nil
}

// batchesOf reads a release's gates apart from those in memory, which only writes may touch.
func (s *Server) batchesOf(tx *change, r *store.Release) ([]standing.PlayBatches, error) {
	if !r.Gated || r.SkipGates || s.Gatekeeper == nil {
		return nil, nil
	}
	g, err := s.newGates(tx, r)
	if err != nil {
		return nil, err
	}
	batcher, ok := g.Gates.(standing.Batcher)
	if !ok || !batcher.Serial() {
		return nil, nil
	}
	if err := s.loadGates(tx.Tx, g, r.Sequence); err != nil {
		return nil, err
	}
	return batcher.Batches(g.rosterNow(tx, r, "")), nil
}

func (s *Server) history(c *call) error {
	return view(s, c, func(tx *store.Tx) (operator.History, error) {
		history := operator.History{Host: c.PathValue("host"), Runs: tx.History(c.PathValue("host"))}
		if _, enrolled := tx.Host(history.Host); !enrolled && !tx.Spoken(history.Host) {
			return history, survey.NoHost(history.Host)
		}
		return history, nil
	})
}

func bodyOf(tx *store.Tx, c *call) ([]byte, error) {
	host, run := c.PathValue("host"), c.PathValue("run")
	body, found := tx.RunBody(host, run)
	if !found {
		return nil, api.Errorf(api.NotFound, "cannot find run %.100q of host %.300q: it may be too old to be kept; see krikri-controller history", run, host)
	}
	return body, nil
}

func (s *Server) runBody(c *call) error {
	body, err := look(s, func(tx *store.Tx) ([]byte, error) { return bodyOf(tx, c) })
	if err != nil {
		return err
	}
	return c.send(octets, body)
}
