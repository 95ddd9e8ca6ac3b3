package standing

// Gatekeeper makes the gates of a release from its plan.
type Gatekeeper interface {
	Open(plan []byte) (Gates, error)
}

// Gates is the methods of a Machine that the server steps.
type Gates interface {
	Load(Parts) error
	Step(Input) (Output, error)
}

// Batcher is Gates that can tell of their batches.
type Batcher interface {
	Serial() bool
	Batches(*Roster) []PlayBatches
}

// Keeper is the Gatekeeper of real releases.
type Keeper struct{}

// Open implements Gatekeeper.
func (Keeper) Open(plan []byte) (Gates, error) { return Open(plan) }
