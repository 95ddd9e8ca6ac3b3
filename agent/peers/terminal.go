package peers

import (
	"context"

	"krikri/protocol/gate"
)

// Terminal is the person who has started play or exec.
type Terminal interface {
	// Ask waits for the person, however long that takes. An error ends the run.
	Ask(ctx context.Context, prompt *gate.Prompt) (*gate.Typed, error)
}

// operatorsTerminal is the Terminal of a release that is attended. The signed release says
// whether it is, so the controller cannot make a host ask.
type operatorsTerminal struct{ conversation *conversation }

func (t operatorsTerminal) Ask(ctx context.Context, prompt *gate.Prompt) (*gate.Typed, error) {
	reply, err := t.conversation.ask(ctx, prompt)
	if err != nil {
		return nil, err
	}
	if reply.Typed == nil {
		return nil, &Held{Reason: "the controller has not answered a prompt"}
	}
	return reply.Typed, nil
}
