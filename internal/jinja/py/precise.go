package py

import (
	"math"
	"math/big"
)

// Go's Pow and Log can be off in the last digit where C's are not, and that
// digit is printed. These work in more bits and round once.
const precision = 128

func wide(f float64) *big.Float { return new(big.Float).SetPrec(precision).SetFloat64(f) }

func narrow(x *big.Float) float64 {
	f, _ := x.Float64()
	return f
}

// exp sums the series for x/2^16, and squares the sum sixteen times.
func exp(x *big.Float) *big.Float {
	const halvings = 16
	small := wide(0).SetMantExp(x, -halvings)
	sum, term := wide(1), wide(1)
	for n := 1.0; n < 16; n++ {
		sum.Add(sum, term.Quo(term.Mul(term, small), wide(n)))
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// log refines the machine's logarithm by one step of Newton's method.
func log(x float64) *big.Float {
	guess := math.Log(x)
	correction := exp(wide(-guess))
	correction.Mul(correction, wide(x)).Sub(correction, wide(1))
	return correction.Add(correction, wide(guess))
}

func ordinary(f float64) bool { return f != 0 && !math.IsInf(f, 0) && !math.IsNaN(f) }

// Pow returns x to the power y.
func Pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	if !ordinary(rough) || !ordinary(x) || !ordinary(y) {
		return rough
	}
	exponent := log(math.Abs(x))
	return math.Copysign(narrow(exp(exponent.Mul(exponent, wide(y)))), rough)
}

// Log returns the natural logarithm of x.
func Log(x float64) float64 {
	if rough := math.Log(x); !ordinary(rough) {
		return rough
	}
	return narrow(log(x))
}

// Log10 returns the decimal logarithm of x.
func Log10(x float64) float64 {
	if rough := math.Log10(x); !ordinary(rough) {
		return rough
	}
	return narrow(wide(0).Quo(log(x), log(10)))
}
