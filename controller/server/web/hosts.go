package web

import (
	"slices"
	"strconv"
	"strings"

	"krikri/internal/terminal/harmless"
	"krikri/internal/value"
	"krikri/protocol/operator"
)

const hostsPerPage = 100

// Hosts is the list of hosts, a page at a time.
type Hosts struct {
	Query   operator.HostQuery
	List    operator.Hosts
	Number  int    // of the page, from one
	Refusal string // of the query
}

func (*Hosts) frame() frame {
	return frame{template: "hosts", Title: "Hosts", Section: "hosts", Refresh: 30}
}

// sheet is one page of the list.
type sheet struct {
	Hosts          []operator.Host
	From, To       int
	Previous, Next string
}

// Sheet returns the page that was asked for, or the nearest that there is.
func (h *Hosts) Sheet() sheet {
	all := h.List.Hosts
	number := max(1, min(h.Number, (len(all)+hostsPerPage-1)/hostsPerPage))
	s := sheet{From: (number-1)*hostsPerPage + 1, To: min(len(all), number*hostsPerPage)}
	s.Hosts = all[s.From-1 : s.To]
	address := func(number int) string {
		values := h.Query.Values()
		values.Set("page", strconv.Itoa(number))
		return "/hosts?" + values.Encode()
	}
	if number > 1 {
		s.Previous = address(number - 1)
	}
	if s.To < len(all) {
		s.Next = address(number + 1)
	}
	return s
}

// States returns the states that the form offers, in the order of the alphabet.
func (*Hosts) States() []operator.State { return slices.Sorted(slices.Values(operator.States())) }

// Chosen reports whether the query names a state.
func (h *Hosts) Chosen(state operator.State) bool { return slices.Contains(h.Query.States, state) }

// Host is one host, and its history.
type Host struct {
	operator.Host
	Drift []operator.Drift
	Runs  []operator.PastRun
	Facts *value.Dict
}

func (h *Host) frame() frame {
	return frame{template: "host", Title: h.Name, Section: "hosts", Refresh: 10}
}

type fact struct{ Name, Text string }

// Known returns the few facts by which a machine is recognised.
func (h *Host) Known() (facts []fact) {
	for _, row := range [][]string{
		{"System", "distribution", "distribution_version"}, {"Kernel", "kernel", "architecture"}, {"Host name", "fqdn"},
	} {
		var words []string
		for _, name := range row[1:] {
			if v, found := h.Facts.Get("ansible_" + name); found {
				words = append(words, harmless.Line(value.Text(v)))
			}
		}
		if len(words) > 0 {
			facts = append(facts, fact{row[0], strings.Join(words, " ")})
		}
	}
	return facts
}
