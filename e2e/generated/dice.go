package generated

import "math/rand/v2"

// dice makes seeded choices. It uses nothing but PCG's own output, which no version of Go changes.
type dice struct{ source *rand.PCG }

// stream keeps the uses of one seed apart, so that a new use changes none of the others.
type stream uint64

const (
	projectStream stream = iota + 1
	rolloutStream
	laterRunStream
)

func newDice(seed uint64, use stream) dice { return dice{rand.NewPCG(seed, uint64(use))} }

// below returns a number from 0 to n-1.
func (d dice) below(n int) int { return int(d.source.Uint64() % uint64(n)) }

// between returns a number from low to high.
func (d dice) between(low, high int) int { return low + d.below(high-low+1) }

// percent returns true in that many of a hundred calls.
func (d dice) percent(share int) bool { return d.below(100) < share }

func pick[T any](d dice, choices ...T) T { return choices[d.below(len(choices))] }

func shuffled[T any](d dice, items []T) []T {
	order := append([]T(nil), items...)
	for i := range order {
		j := d.below(i + 1)
		order[i], order[j] = order[j], order[i]
	}
	return order
}
