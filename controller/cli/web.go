package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/internal/terminal/command"
)

func webCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "web", Args: command.Args(0, 0), Short: "Print a link that logs you in to the web page",
		Long: "Print a link that logs you in to the web page, which serve shows at the controller's URL. It works once, within ten minutes.\n" +
			"A browser warns of the page's certificate until it trusts the fleet's authority, or serve is given --web-cert.",
	}
	cmd.SuggestFor = []string{"ui", "login", "dashboard"}
	authority := cmd.Flags().Bool("authority", false, "print the certificate of the fleet's authority instead, for a browser or Prometheus to trust")
	end := cmd.Flags().Bool("log-out-all", false, "end every login and link instead")
	cmd.MarkFlagsMutuallyExclusive("authority", "log-out-all")
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, _ []string) error {
		fleet, err := c.Fleet(ctx)
		switch {
		case err != nil:
			return err
		case *authority:
			_, err = fmt.Fprint(cmd.OutOrStdout(), fleet.Authority)
			return err
		case *end:
			if err = c.EndLogins(ctx); err == nil {
				say(cmd, "Everyone is logged out of the web page.")
			}
			return err
		}
		link, err := c.Link(ctx)
		if err != nil {
			return err
		}
		if !fleet.Serving {
			warn(cmd, "krikri-controller serve is not running, so the link leads nowhere until it is started.")
		}
		say(cmd, "%s", link.URL)
		return nil
	})
	return cmd
}

// webCertificate returns what gives the certificate of --web-cert, or nil if there is none.
// The files are read again as they are used, so that a renewal needs no restart.
func webCertificate(cmd *cobra.Command, log *slog.Logger) (func() *tls.Certificate, error) {
	const rereadAfter = time.Second
	certFile := textFlag(cmd, "web-cert")
	keyFile := textFlag(cmd, "web-key")
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, command.Usage(cmd, "cannot use one of --web-cert and --web-key without the other")
	}
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use %q and %q as the web page's certificate and key: %w; both must be PEM files that this user can read", certFile, keyFile, err)
	}
	var mu sync.Mutex
	current := &first
	read := time.Now()
	broken := false
	return func() *tls.Certificate {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) > rereadAfter {
			fresh, err := tls.LoadX509KeyPair(certFile, keyFile)
			if err == nil {
				current = &fresh
			} else if !broken {
				log.Warn("cannot read the web page's certificate again; the former one stays", "error", err)
			}
			read = time.Now()
			broken = err != nil
		}
		return current
	}, nil
}
