package filters

import (
	"errors"
	"fmt"
	"math/big"
	"slices"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func randomFilters() []*py.Def {
	return []*py.Def{
		py.Define("random", "start=None, step=None, seed=None", random, py.Impure),
		py.Define("shuffle", "seed=None", shuffle, py.Impure),
	}
}

func random(c *py.Call) (value.Value, error) {
	source, err := py.NewRandom(c.Arg("seed"), c.Chance())
	if err != nil {
		return nil, err
	}
	if end := py.AsBig(c.In); end != nil {
		return randomInRange(c, source, end)
	}
	switch n, err := py.Len(c.In); {
	case err != nil:
		return nil, errors.New("random can only be used on sequences and integers")
	case c.Bool("start") || c.Bool("step"):
		return nil, errors.New("start and step can only be used with integer values")
	case n == 0:
		return nil, errors.New("Cannot choose from an empty sequence")
	default:
		key := value.Int(source.Below(n))
		if item, ok := member(c.In, key); ok {
			return item, nil
		}
		return nil, errors.New("cannot choose from a dict: pass its keys or values as a list")
	}
}

func randomInRange(c *py.Call, source *py.Random, end *big.Int) (value.Value, error) {
	start, step := new(big.Int), big.NewInt(1)
	if c.Bool("start") {
		start.SetInt64(int64(c.Int("start")))
	}
	if c.Bool("step") {
		step.SetInt64(int64(c.Int("step")))
	}
	if c.Err() != nil {
		return nil, c.Err()
	}
	count := new(big.Int).Sub(end, start)
	if count.Add(count, step).Sub(count, big.NewInt(int64(step.Sign()))).Quo(count, step).Sign() <= 0 {
		return nil, fmt.Errorf("empty range in randrange(%s, %s)", start, end)
	}
	n := source.BelowBig(count)
	return value.FromBig(n.Add(start, n.Mul(n, step))), nil
}

func shuffle(c *py.Call) (value.Value, error) {
	if !py.Iterable(c.In) {
		return c.In, nil
	}
	seed := value.None
	if c.Bool("seed") {
		seed = c.Arg("seed")
	}
	source, err := py.NewRandom(seed, c.Chance())
	if err != nil {
		return nil, err
	}
	items := slices.Clone(c.Items())
	for i := len(items) - 1; i > 0; i-- {
		j := source.Below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
	return value.NewList(items...), nil
}
