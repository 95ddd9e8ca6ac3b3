package py

import (
	"cmp"
	"crypto/rand"
	"crypto/sha512"
	"errors"
	"math"
	"math/big"
	"slices"

	"krikri/internal/value"
)

const twisterSize = 624

// Random is Python's random.Random: a Mersenne Twister, so that a seed gives the
// numbers that it gives Ansible. Without a seed it draws from chance.
type Random struct {
	chance *Chance
	state  []uint32
	next   int
}

// NewRandom returns a generator for a seed, which may be None.
func NewRandom(seed value.Value, chance *Chance) (*Random, error) {
	key := AsBig(seed)
	switch v := Basic(seed).(type) {
	case value.NoneType:
		return &Random{chance: chance}, nil
	case value.String:
		digest := sha512.Sum512([]byte(v.Text))
		key = new(big.Int).SetBytes(append([]byte(v.Text), digest[:]...))
	case value.Float:
		key = floatHash(float64(v))
	}
	if key == nil {
		return nil, errors.New("The only supported seed types are:\nNone, int, float, str, bytes, and bytearray.")
	}
	data := key.Bytes()
	slices.Reverse(data)
	words := make([]uint32, max(1, (len(data)+3)/4))
	for i, b := range data {
		words[i/4] |= uint32(b) << (i % 4 * 8)
	}
	return seeded(words), nil
}

// floatHash is Python's hash of a float, as an unsigned word.
func floatHash(f float64) *big.Int {
	exact := new(big.Rat).SetFloat64(math.Abs(f))
	if exact == nil {
		return new(big.Int)
	}
	prime := big.NewInt(1<<61 - 1)
	hash := new(big.Int).ModInverse(exact.Denom(), prime)
	if hash.Mul(hash, exact.Num()).Mod(hash, prime); f < 0 {
		hash.SetUint64(-hash.Uint64())
	}
	return hash
}

// seeded fills the state from a key, as MT19937 is specified to.
func seeded(key []uint32) *Random {
	s := make([]uint32, twisterSize)
	spread := func(i int, factor uint32) uint32 { return (s[i-1] ^ s[i-1]>>30) * factor }
	s[0] = 19650218
	for i := 1; i < twisterSize; i++ {
		s[i] = spread(i, 1812433253) + uint32(i)
	}
	i := 1
	advance := func() {
		if i++; i == twisterSize {
			s[0], i = s[twisterSize-1], 1
		}
	}
	for k := range max(twisterSize, len(key)) {
		s[i] = (s[i] ^ spread(i, 1664525)) + key[k%len(key)] + uint32(k%len(key))
		advance()
	}
	for range twisterSize - 1 {
		s[i] = (s[i] ^ spread(i, 1566083941)) - uint32(i)
		advance()
	}
	s[0] = 1 << 31
	return &Random{state: s}
}

func (r *Random) word() uint32 {
	s, i := r.state, r.next
	r.next = (i + 1) % twisterSize
	y := s[i]&(1<<31) | s[r.next]&(1<<31-1)
	y = s[(i+397)%twisterSize] ^ y>>1 ^ y&1*0x9908b0df
	s[i] = y
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// BelowBig returns a number from zero up to, but not including, a positive limit.
func (r *Random) BelowBig(limit *big.Int) *big.Int {
	if r.state == nil {
		n, _ := rand.Int(cmp.Or(r.chance, &Chance{}), limit) // chance never fails
		return n
	}
	for {
		n := new(big.Int)
		for done := 0; done < limit.BitLen(); done += 32 {
			part := big.NewInt(int64(r.word() >> max(0, 32-(limit.BitLen()-done))))
			n.Or(n, part.Lsh(part, uint(done)))
		}
		if n.Cmp(limit) < 0 {
			return n
		}
	}
}

// Below is BelowBig for a small limit.
func (r *Random) Below(limit int) int { return int(r.BelowBig(big.NewInt(int64(limit))).Int64()) }

// Text returns length characters, each chosen from alphabet.
func (r *Random) Text(alphabet string, length int) string {
	chars := []rune(alphabet)
	text := make([]rune, length)
	for i := range text {
		text[i] = chars[r.Below(len(chars))]
	}
	return string(text)
}
