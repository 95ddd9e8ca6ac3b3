package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/internal/terminal/command"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// startPatience lets a script ask for a token right after it has started serve.
const startPatience = 3 * time.Second

func tokenCommand() *cobra.Command {
	var request operator.TokenRequest
	cmd := &cobra.Command{
		Use: "token HOST", Args: command.Args(1, 1),
		Short: "Print a token with which a host enrols",
		Long:  "Print one line, which krikri-agent enroll takes. HOST is the host's name in the inventory, or that of a pool.",
	}
	flags := cmd.Flags()
	ttl := flags.Duration("ttl", 0, "how long the token is valid (default 24h, and 720h for a pool)")
	flags.BoolVar(&request.Pool, "pool", false, "enrol many machines, each under its own name; implied for a published pool")
	flags.IntVar(&request.Uses, "uses", 0, "how many machines a pool's token enrols (default 1000)")
	flags.BoolVar(&request.Replace, "replace", false, "take over the name of an enrolled host, and revoke that")
	flags.BoolVar(&request.Offline, "offline", false, "for an air-gapped host; the token holds the host's private key")
	flags.StringVar(&request.URL, "via", "", "the `URL` by which this host reaches the controller, if not serve's --url")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		badTTL := flags.Changed("ttl") && *ttl <= 0
		badUses := flags.Changed("uses") && request.Uses < 1
		if badTTL || badUses {
			return command.Usage(cmd, "cannot make a token whose --ttl or --uses is not positive")
		}
		request.Host = args[0]
		request.TTL = ttl.Seconds()
		return withController(cmd, args, true, func(ctx context.Context, c *connect.Controller, _ []string) error {
			issued, err := requestToken(ctx, c, request)
			if err != nil {
				return err
			}
			if request.Offline {
				fmt.Fprintf(cmd.ErrOrStderr(), "This token holds the private key of %s. Guard it on its way, and destroy it after enrolment.\n", request.Host)
			}
			say(cmd, "%s", issued.Token)
			return nil
		})
	}
	return cmd
}

// requestToken asks again, for up to startPatience, while the controller does not know its URL.
func requestToken(ctx context.Context, c *connect.Controller, request operator.TokenRequest) (*operator.IssuedToken, error) {
	start := time.Now()
	for {
		issued, err := c.Token(ctx, request)
		if api.CodeOf(err) != api.NotFound || time.Since(start) >= startPatience || ctx.Err() != nil {
			return issued, err
		}
		time.Sleep(25 * time.Millisecond)
	}
}

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke HOST", Args: command.Args(1, 1),
		Short: "Shut a host out, and void the tokens of a host or pool",
	}
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		revoked, err := c.Revoke(ctx, args[0])
		if err != nil {
			return err
		}
		if len(revoked.Hosts) == 0 {
			say(cmd, "The tokens for %s are void.", args[0])
		} else {
			say(cmd, "Revoked %s. Change the secrets that it has had.", args[0])
		}
		return nil
	})
	return cmd
}
