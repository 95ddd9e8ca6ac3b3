package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/statedir"
	"krikri/controller/fleet/store"
	"krikri/controller/server"
	"krikri/internal/terminal/command"
	"krikri/protocol/api"
)

// stopGrace is how long requests may take to finish when serve is told to stop.
const stopGrace = 10 * time.Second

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Args: command.Args(0, 0), RunE: serve,
		Short: "Serve agents and operators over HTTPS",
		Long:  "Serve agents, operators, the web page and metrics over HTTPS. The first start makes the fleet's keys and store in the state folder.",
	}
	cmd.Flags().String("listen", ":8443", "the `ADDRESS` to listen on")
	cmd.Flags().String("url", "", "the `URL` by which hosts reach this controller, which tokens carry; for several controllers a list, with commas (default the last one given, else from the address)")
	cmd.Flags().String("webhook", "", "post to this `URL` when a rollout fails or halts")
	cmd.Flags().String("web-cert", "", "show browsers and Prometheus the certificate in this PEM `FILE`; hosts keep to the fleet's own")
	cmd.Flags().String("web-key", "", "the PEM `FILE` with the key of --web-cert")
	addRetentionFlags(cmd)
	return cmd
}

func serve(cmd *cobra.Command, _ []string) (err error) {
	dir, err := localOnly(cmd)
	if err != nil {
		return err
	}
	url := textFlag(cmd, "url")
	if url != "" {
		if url, err = api.CleanURL(url); err != nil {
			return command.Usage(cmd, "%v", err)
		}
	}
	webhook := textFlag(cmd, "webhook")
	if webhook != "" {
		if err := server.CheckWebhookURL(webhook); err != nil {
			return command.Usage(cmd, "%v", err)
		}
	}
	log := newLogger(cmd.ErrOrStderr())
	certificate, err := webCertificate(cmd, log)
	if err != nil {
		return err
	}
	keep, err := retention(cmd)
	if err != nil {
		return err
	}
	state, err := statedir.Open(dir, textFlag(cmd, "database"), true)
	if err != nil {
		return err
	}
	defer func() {
		if problem := state.Close(); err == nil {
			err = problem
		}
	}()
	claim, err := statedir.Claim(dir)
	if err != nil {
		return err
	}
	defer claim.Close()
	listener, err := net.Listen("tcp", textFlag(cmd, "listen"))
	if err != nil {
		return fmt.Errorf("cannot serve: %w; choose another address with --listen", err)
	}
	defer listener.Close()
	local, err := connect.Listen(dir)
	if err != nil {
		return fmt.Errorf("cannot open the local socket: %w", err)
	}
	defer local.Close()
	if url, err = chooseURL(state.Store, url, listener.Addr()); err != nil {
		return err
	}
	controller := server.New(server.Options{Store: state.Store, Ring: state.Ring, StateDir: dir, Log: log, Retention: keep, Webhook: webhook})
	wait, err := controller.Start(cmd.Context(), server.Listeners{HTTPS: listener, URL: url, Local: local, WebCertificate: certificate, Grace: stopGrace})
	if err != nil {
		return err
	}
	log.Info("serving", "url", url, "listen", listener.Addr().String(), "fleet", state.Ring.Fleet, "state", dir)
	if err := notifyReady(); err != nil {
		log.Warn("cannot tell systemd that the server is ready", "error", err)
	}
	return wait()
}

// chooseURL keeps the URL that an operator gave last, since hosts hold on to it.
func chooseURL(db *store.Store, given string, address net.Addr) (url string, err error) {
	err = db.Write(func(tx *store.Tx) error {
		if given != "" {
			tx.Settings().Set(store.GivenURL, given)
		}
		url = tx.Settings().Get(store.GivenURL)
		return nil
	})
	if err != nil || url != "" {
		return url, err
	}
	host, port, err := net.SplitHostPort(address.String())
	if err == nil && net.ParseIP(host).IsUnspecified() {
		host, err = os.Hostname()
	}
	return "https://" + net.JoinHostPort(host, port), err
}

// newLogger leaves the time to journald, when that takes the output.
func newLogger(out io.Writer) *slog.Logger {
	journal := os.Getenv("JOURNAL_STREAM") != ""
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if journal && attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}}))
}

func notifyReady() error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	_, err = io.WriteString(conn, "READY=1")
	return errors.Join(err, conn.Close())
}
