package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/server"
)

func (a *app) serverCommand() *cobra.Command {
	var opts server.Options
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run a site's server, or list its servers",
		Long: `Run a site's server. Its data is in OSTLER_HOME, and started again with the
same arguments it carries on. SIGHUP has it read its --config file again.

Several servers can have one PostgreSQL database. One leads, and the others stand by.
Without --db, it is taken from OSTLER_DB, which keeps a password out of ps.`,
		Example: "  ostler server --listen :7411 --advertise fleet.example --config site.yaml",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.DB = database(opts.DB) // which up leaves alone: a scratch fleet must not take a real site's settings
			a.tidiesUp = true
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			return a.serve(ctx, opts, func(ctx context.Context, s *server.Server, home string) error {
				s.LogReach()
				a.printReady("%s (data in %s)", s.URL(), home)
				a.tellSystemd()
				<-ctx.Done()
				return nil
			})
		},
	}
	serverFlags(cmd, &opts)
	cmd.Flags().StringVar(&opts.Shared, "shared", "", "the `folder` that all servers have, for archives, images, jobs' files and the secret key (default: the home)")
	cmd.Flags().StringSliceVar(&opts.Advertise, "advertise", nil, "the host, or host:port, by which other machines reach the server")
	cmd.Flags().StringVar(&opts.TLSCert, "tls-cert", "", "a PEM certificate to show to clients, in place of the site's own")
	cmd.Flags().StringVar(&opts.TLSKey, "tls-key", "", "that certificate's key")
	cmd.AddCommand(a.serverListCommand(), a.serverForgetCommand())
	return cmd
}

func serverFlags(cmd *cobra.Command, opts *server.Options) {
	cmd.Flags().StringVar(&opts.DB, "db", "", "a SQLite file or a postgres:// URL (default: ostler.db in the home)")
	cmd.Flags().StringVar(&opts.Listen, "listen", "", "the address to listen on (default: 127.0.0.1:"+server.DefaultPort+", or another port if that is taken)")
	cmd.Flags().StringVar(&opts.Config, "config", "", "the site's settings and categories (default: those last loaded)")
	cmd.Flags().StringVar(&opts.SecretKey, "secret-key", "", "the `file` of the key that encrypts secrets, made when first needed (default: secret.key in the shared folder, or the home)")
}

// serve runs a server for as long as while does. while's context ends if the server stops by itself.
func (a *app) serve(ctx context.Context, opts server.Options, while func(ctx context.Context, s *server.Server, home string) error) (err error) {
	if opts.Home, err = client.Home(); err != nil {
		return err
	}
	opts.Log = a.logger()
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)

	// The server outlasts an interrupt, so that while can still use it to tidy up.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	starting := context.AfterFunc(ctx, stopServing)
	s, err := server.Start(serving, opts)
	if starting(); err != nil {
		return err
	}
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	stopped, finished := make(chan error, 1), make(chan error, 1)
	go func() { stopped <- s.Wait(); interrupt() }()
	go func() { finished <- while(ctx, s, opts.Home) }()
	for {
		select {
		case <-hangup:
			if err := s.Reload(ctx); err != nil {
				a.report(err)
				opts.Log.Error("the settings were not reloaded, and the old ones stay in force")
			} else {
				opts.Log.Info("reloaded the settings", "file", opts.Config)
			}
		case err := <-finished:
			stopServing()
			if failure := <-stopped; failure != nil {
				return failure
			}
			return err
		}
	}
}

func (a *app) logger() *slog.Logger { return slog.New(slog.NewTextHandler(a.stderr, nil)) }

// printReady prints the line that scripts wait for, by its first word.
func (a *app) printReady(format string, args ...any) {
	fmt.Fprintln(a.forLines(), line("ready: "+fmt.Sprintf(format, args...)))
}

// forLines returns where lines for people go: standard output, unless a program expects JSON or YAML there.
func (a *app) forLines() io.Writer {
	if a.format != formatTable {
		return a.stderr
	}
	return a.stdout
}
