package commands

import (
	"errors"

	"krikri/modules/sdk"
)

type pingParams struct {
	Data string `arg:"data" default:"pong" doc:"What to answer. The word crash fails the task instead."`
}

func pingModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.ping", Doc: "Answers, to show that modules run on the host.", Check: true}, ping)
}

func ping(_ *sdk.Task, p *pingParams) (*sdk.Result, error) {
	if p.Data == "crash" {
		return nil, errors.New("boom")
	}
	return sdk.Changed(false).Set("ping", p.Data), nil
}
