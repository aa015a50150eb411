package cli

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dredge/dredge/handlers"
	"github.com/dredge/dredge/internal/app"
	"github.com/dredge/dredge/internal/app/registry"
	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/base/parallel"
	"github.com/dredge/dredge/internal/base/telemetry"
	"github.com/dredge/dredge/internal/services"
	"github.com/dredge/dredge/internal/status"
)

type runFlags struct {
	workFlags
	basePath, scope, mode, instant string
	services                       []string
	server                         remote
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run --base-path PATH",
		Short: "Do what is due on one table, then exit",
		Long: `Do what is due on one table, then exit.

The table is changed only if its settings name the writers' lock
(hoodie.write.lock.provider), or with --offline.

With --server, that running dredge compacts whatever logs the table has, due or not,
and syncs it, as the page's Run now does. This command waits for the compaction.`,
		Example: `  dredge run --base-path /data/trips --dry-run
  dredge run --base-path /data/trips --offline --props writer.properties`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r := newResult()
			err := f.run(cmd, r)
			err = r.finish(err, f.options.Origins)
			return cmp.Or(err, f.print(cmd.OutOrStdout(), r))
		},
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringVar(&f.basePath, "base-path", "", "`path` of the table (required)")
	flags.StringVar(&f.scope, "scope", "all", "all, data or metadata")
	flags.StringSliceVar(&f.services, "services", []string{"all"},
		"all that dredge.services allows, or a list of: "+strings.Join(registry.Names(), ", "))
	flags.StringVar(&f.mode, "mode", "schedule-and-execute", "schedule-and-execute, schedule or execute")
	flags.StringVar(&f.instant, "instant-time", "", "`instant` of the one pending plan to execute, or of a dead write to roll back")
	f.nats.registerLock(flags)
	f.server.register(flags)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, r *result) error {
	if f.server != "" {
		return f.runRemotely(cmd, r)
	}
	_, err := f.prepare(cmd, f.basePath, nil)
	if err != nil {
		return err
	}
	if r.Table, err = oneTable(f.basePath); err != nil {
		return err
	}
	r.DryRun = f.options.DryRun
	request, err := f.request()
	if err != nil {
		return err
	}
	if err := f.selectWork(&request); err != nil {
		return err
	}
	defer f.showProgress(cmd)()
	stopTraces, err := telemetry.StartTraces(cmd.Context(), f.options.Log)
	if err != nil {
		return err
	}
	defer stopTraces()
	return app.Run(cmd.Context(), f.options, r.Table, request, r.add)
}

// runRemotely asks the server for a run, and waits until the table's runs show what came of it.
func (f *runFlags) runRemotely(cmd *cobra.Command, r *result) (err error) {
	if r.Table, err = oneTable(f.basePath); err == nil {
		err = f.server.takesOnly(cmd)
	}
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	asked, err := f.server.command(ctx, "run", r.Table)
	for pause := 200 * time.Millisecond; err == nil; pause = min(2*pause, 5*time.Second) {
		var d status.Detail
		if err = parallel.Sleep(ctx, pause); err == nil {
			d, err = f.server.table(ctx, r.Table)
		}
		for _, run := range slices.Backward(d.Runs) {
			if run.Title() == "data compaction" && run.At.After(asked.At) {
				return r.addRun(run)
			}
		}
		// The server goes on trying, but only a person can end these.
		if c := d.Compaction(); d.Looked.After(asked.At) && (c.State == status.Blocked || c.State == status.Paused) {
			return fault.WithRemedy(fmt.Errorf("the compaction is %s: %s", c.State, cmp.Or(c.Root().Text, d.Root().Text)), "%s", cmp.Or(c.Next, d.Next))
		}
	}
	return err
}

var instantPattern = regexp.MustCompile(`^\d{1,32}$`)

func (f *runFlags) request() (handlers.Request, error) {
	mode, err := choose("mode", []string{f.mode})
	request := handlers.Request{Mode: services.ScheduleAndExecute, Instant: f.instant}
	switch {
	case err != nil:
		return request, err
	case f.instant != "" && !instantPattern.MatchString(f.instant):
		return request, fault.Usagef("--instant-time is %q, but must be an instant, such as 20260102030405006", f.instant)
	case f.instant != "" && mode["schedule"]:
		return request, fault.Usagef("--instant-time names a pending plan to execute, so it cannot go with --mode schedule")
	case f.instant != "", mode["execute"]:
		request.Mode = services.Execute
	case mode["schedule"]:
		request.Mode = services.Schedule
	}
	return request, nil
}

// selectWork sets the request's scope and services.
func (f *runFlags) selectWork(request *handlers.Request) error {
	scope, err := choose("scope", []string{f.scope})
	if err != nil {
		return err
	}
	named, err := choose("services", f.services)
	if err != nil {
		return err
	}
	for _, s := range []services.Scope{services.Data, services.Metadata} {
		if scope[string(s)] {
			request.Scope = s
		}
	}
	if len(named) > 1 || !named["all"] {
		request.Services = slices.Sorted(maps.Keys(named))
	}
	if named["logcompaction"] && request.Scope != services.Metadata {
		return fault.Usagef("--services logcompaction: dredge does not log-compact a data table, because that fails the writers " +
			"that overlap it; --scope metadata runs it on the metadata table")
	}
	return nil
}
