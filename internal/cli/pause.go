package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dredge/dredge/handlers/control"
	"github.com/dredge/dredge/internal/app"
	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/status/api"
	"github.com/dredge/dredge/internal/status/pause"
)

// pauseResult is what pause prints for each table. Scripts rely on its JSON.
type pauseResult struct {
	Table   string   `json:"table"`
	Paused  bool     `json:"paused"`
	Pending []string `json:"pending"`
	// Unread is the error, if any, that kept some plans from being listed in Pending.
	Unread string `json:"unread,omitempty"`
	Error  string `json:"error,omitempty"`
}

func (r pauseResult) text() string {
	switch {
	case !r.Paused: // the error goes to standard error
		return ""
	case r.Unread != "":
		return fmt.Sprintf("Paused %s. dredge cannot tell which plans are pending: %s.\n", r.Table, r.Unread)
	case len(r.Pending) == 0:
		return fmt.Sprintf("Paused %s. No plan is pending, so the writers can run the table's services again.\n", r.Table)
	default:
		return fmt.Sprintf("Paused %s. Still pending: %s. To finish those plans, pause with --drain.\n",
			r.Table, strings.Join(r.Pending, ", "))
	}
}

func pauseCommand() *cobra.Command {
	var (
		work       workFlags
		tables     tableFlags
		server     remote
		path       string
		all, drain bool
		timeout    time.Duration
	)
	cmd := &cobra.Command{
		Use:   "pause (--base-path PATH | --all)",
		Short: "Stop every dredge on a table",
		Long: `Stop every dredge on a table, until "dredge resume".

With --drain, the pending plans finish first, so that writers can take the table
back. Given the writers' lock or --offline, this process runs those that nobody else is.
With --server, that running dredge sets the pause, so this command needs no access to storage.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if server != "" {
				return server.commandEach(cmd, "pause", pathOf(path, args), func(done api.Accepted, err error) error {
					return work.print(cmd.OutOrStdout(), pauseResult{done.Table, err == nil, nonNil(done.Pending), done.Unread, message(err)})
				})
			}
			src, err := work.prepare(cmd, "", nil)
			switch {
			case err != nil:
				return err
			case cmd.Flags().Changed("dry-run") && work.options.DryRun:
				return fault.Usagef("pause has no dry run; to see the pending plans, use dredge run --dry-run")
			case timeout <= 0:
				return fault.Usagef("--timeout is %s, but must be longer than zero", timeout)
			}
			return tables.each(cmd.Context(), src, pathOf(path, args), func(location string) error {
				ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout, fmt.Errorf("gave up after --timeout %s", timeout))
				defer cancel()
				paused, err := app.Pause(ctx, work.options, location, drain)
				err = src.Flags(location).FillError(err, location)
				r := pauseResult{location, err == nil, nonNil(paused.Pending), message(paused.Unread), message(err)}
				return cmp.Or(err, work.print(cmd.OutOrStdout(), r))
			})
		},
	}
	flags := cmd.Flags()
	work.register(flags)
	work.nats.registerLock(flags)
	flags.Lookup("dry-run").Hidden = true
	tables.register(flags)
	server.register(flags)
	pathFlag(cmd, &path, &all)
	flags.BoolVar(&drain, "drain", false, "first finish the pending plans")
	flags.DurationVar(&timeout, "timeout", time.Hour, "how long to wait for each table")
	return cmd
}

// resumeResult is what resume prints for each table. Scripts rely on its JSON.
type resumeResult struct {
	Table  string       `json:"table"`
	Lifted control.Stop `json:"lifted"`
	Error  string       `json:"error,omitempty"`
}

func (r resumeResult) text() string {
	switch {
	case r.Error != "": // it goes to standard error
		return ""
	case r.Lifted == control.None:
		return fmt.Sprintf("%s was neither paused nor halted.\n", r.Table)
	default:
		return fmt.Sprintf("Lifted the %s of %s. dredge continues at the next commit or sweep.\n", r.Lifted, r.Table)
	}
}

func resumeCommand() *cobra.Command {
	var (
		base   settingsFlags
		tables tableFlags
		server remote
		path   string
		all    bool
	)
	cmd := &cobra.Command{
		Use:   "resume (--base-path PATH | --all)",
		Short: "Lift a table's pause or halt",
		RunE: func(cmd *cobra.Command, args []string) error {
			if server != "" {
				return server.commandEach(cmd, "resume", pathOf(path, args), func(done api.Accepted, err error) error {
					return base.print(cmd.OutOrStdout(), resumeResult{done.Table, done.Lifted, message(err)})
				})
			}
			src, err := base.read(cmd)
			if err != nil {
				return err
			}
			return tables.each(cmd.Context(), src, pathOf(path, args), func(location string) error {
				lifted, err := pause.Resume(cmd.Context(), src.of, location)
				return cmp.Or(err, base.print(cmd.OutOrStdout(), resumeResult{location, lifted, message(err)}))
			})
		},
	}
	base.register(cmd.Flags())
	tables.register(cmd.Flags())
	server.register(cmd.Flags())
	pathFlag(cmd, &path, &all)
	return cmd
}
