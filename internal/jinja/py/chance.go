package py

import (
	"crypto/rand"
	"crypto/sha256"
	"io"
	mathrand "math/rand/v2"
	"time"
)

// A Draw fixes what chance and the clock give to the keywords of one task, so that another
// machine can evaluate them to the same result. Each part is empty until it is first wanted.
type Draw struct {
	Seed []byte    `cbor:"1,keyasint,omitempty"`
	Time time.Time `cbor:"2,keyasint,omitzero"`
}

// Chance is where templates get random bytes and the time. Its zero value asks the system.
type Chance struct {
	draw    *Draw
	purpose string
	stream  io.Reader
}

// For returns the chance of one keyword. Two with the same purpose give the same values in turn.
func (d *Draw) For(purpose string) Chance { return Chance{draw: d, purpose: purpose} }

// Now returns the time.
func (c *Chance) Now() time.Time {
	if c.draw == nil {
		return time.Now()
	}
	if c.draw.Time.IsZero() {
		c.draw.Time = time.Now().Truncate(time.Microsecond)
	}
	return c.draw.Time.Local()
}

// Read fills p with random bytes. It never fails.
func (c *Chance) Read(p []byte) (int, error) {
	if c.draw == nil {
		return rand.Read(p)
	}
	if c.draw.Seed == nil {
		c.draw.Seed = []byte(rand.Text())
	}
	if c.stream == nil {
		c.stream = mathrand.NewChaCha8(sha256.Sum256(append([]byte(c.purpose), c.draw.Seed...)))
	}
	return c.stream.Read(p)
}
