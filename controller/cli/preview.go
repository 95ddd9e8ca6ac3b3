package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/statedir"
	"krikri/controller/publish"
	"krikri/controller/publish/preview"
	"krikri/internal/py/ospath"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// dryRun tells how content differs from what its hosts have. It fails if the publish would be refused.
func dryRun(cmd *cobra.Command, content *publish.Content) error {
	if err := release.CheckAssignment(content.Name); err != nil {
		return fmt.Errorf("%w; choose another with --name", err)
	}
	draft, err := preview.Draft(content)
	if err != nil {
		return err
	}
	answer := &operator.Preview{}
	err = withController(cmd, nil, false, func(ctx context.Context, c *connect.Controller, _ []string) (err error) {
		answer, err = c.Preview(ctx, draft)
		return err
	})
	if errors.Is(err, statedir.ErrNoState) {
		say(cmd, "There is no controller in %s to compare with.", textFlag(cmd, "state-dir"))
		for _, share := range draft.Shares {
			answer.New = append(answer.New, share.Host)
		}
	} else if err != nil {
		return err
	}
	printPreview(cmd, content.Name, answer)
	if answer.Refusal != "" {
		return errors.New(answer.Refusal)
	}
	return nil
}

func printPreview(cmd *cobra.Command, name string, p *operator.Preview) {
	whom := func(hosts []string) string {
		if len(hosts) == 1 && hosts[0] == release.Everyone {
			return "every host"
		}
		return someOf(hosts)
	}
	here, _ := ospath.WorkDir()
	signs := map[operator.Verb]string{operator.Added: "+", operator.Altered: "~", operator.Removed: "-"}
	changed := 0
	for _, difference := range p.Changed {
		changed += len(difference.Hosts)
		say(cmd, "Would change on %s:", whom(difference.Hosts))
		for _, change := range difference.Changes {
			what := change.Name
			if here != "/" {
				what = strings.Replace(what, here+"/", "", 1)
			}
			say(cmd, "  %s %-8s  %s", signs[change.Verb], change.Kind, harmless.Line(what))
		}
	}
	if len(p.New) > 0 {
		say(cmd, "%s would be new to %s.", name, whom(p.New))
	}
	if len(p.Withdrawn) > 0 {
		say(cmd, "In no play, and so would lose %s: %s.", name, someOf(p.Withdrawn))
	}
	if len(p.Unchanged) > 0 {
		say(cmd, "No change on %s.", whom(p.Unchanged))
	}
	say(cmd, "Nothing was published: %d changed, %d new, %d unchanged.", changed, len(p.New), len(p.Unchanged))
}
