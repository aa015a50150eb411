package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/dredge/dredge/config/live"
	"github.com/dredge/dredge/handlers"
	"github.com/dredge/dredge/internal/app"
	"github.com/dredge/dredge/internal/hudi/table"
	"github.com/dredge/dredge/internal/services"
)

// call is what a command gives the service that it runs.
type call struct {
	args     []string
	progress func(done, of int)
}

// serviceCommand returns a command that runs one service as run does. It takes no arguments, and hides --workers.
func serviceCommand(use, short string, service func(call) (services.Service, error)) *cobra.Command {
	var work workFlags
	var basePath string
	run := func(cmd *cobra.Command, args []string, r *result) (err error) {
		if _, err := work.prepare(cmd, basePath, nil); err != nil {
			return err
		}
		if r.Table, err = oneTable(basePath); err != nil {
			return err
		}
		defer work.showProgress(cmd)()
		only, err := service(call{args, work.options.Progress})
		if err != nil {
			return err
		}
		r.DryRun, work.options.Services = work.options.DryRun, []services.Service{only}
		return app.Run(cmd.Context(), work.options, r.Table, handlers.Request{Scope: services.Data, Services: []string{only.Name}}, r.add)
	}
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, args []string) error {
		r := newResult()
		err := run(cmd, args, r)
		err = r.finish(err, work.options.Origins)
		return cmp.Or(err, work.print(cmd.OutOrStdout(), r))
	}}
	flags := cmd.Flags()
	work.register(flags)
	work.nats.registerLock(flags)
	flags.Lookup("workers").Hidden = true
	flags.StringVar(&basePath, "base-path", "", "`path` of the table (required)")
	return cmd
}

// listing is the result of a command that only reads a table.
type listing interface {
	read(context.Context, *table.Table) error
	text() string
}

// listCommand returns the command that fills r, and its fields for the table's location and for an error.
func listCommand(short string, r listing, location, failure *string) *cobra.Command {
	var flags settingsFlags
	var basePath string
	run := func(cmd *cobra.Command) error {
		src, err := flags.read(cmd)
		if err != nil {
			return err
		}
		if *location, err = oneTable(basePath); err != nil {
			return err
		}
		store, err := live.Lookup(src.of).Open(cmd.Context(), *location)
		if err != nil {
			return err
		}
		t, err := table.Open(cmd.Context(), store)
		if err != nil {
			return err
		}
		return r.read(cmd.Context(), t)
	}
	cmd := &cobra.Command{Use: "list --base-path PATH", Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		err := run(cmd)
		*failure = message(err)
		return cmp.Or(err, flags.print(cmd.OutOrStdout(), r))
	}}
	flags.register(cmd.Flags())
	cmd.Flags().StringVar(&basePath, "base-path", "", "`path` of the table (required)")
	return cmd
}
