package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dredge/dredge/consumer"
	"github.com/dredge/dredge/internal/app"
	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/base/natsconn"
	"github.com/dredge/dredge/internal/base/telemetry"
)

type serveFlags struct {
	workFlags
	selected tableFlags
	roles    []string
	cfg      app.Config
}

func serveCommand() *cobra.Command {
	_, cmd := newServe()
	return cmd
}

func newServe() (*serveFlags, *cobra.Command) {
	f := new(serveFlags)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Service tables as their commit events arrive",
		Long: `Service tables as their commit events arrive, and at each sweep.

A table is changed only if its settings name the writers' lock, or with --offline.
Any other table is only observed. A table is synced to the catalogs that its
dredge.sync.catalogs names. Each flag can also be set by a variable, such as
DREDGE_SWEEP_INTERVAL, or in the --config file.`,
		Example: "  dredge serve --tables-under /data/lake --props writer.properties",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	flags := cmd.Flags()
	f.register(flags)
	f.selected.registerForMany(flags)
	flags.StringSliceVar(&f.roles, "roles", []string{"consumer", "compactor", "syncer"}, "what this process does")
	registerKafka(flags, &f.cfg)
	f.nats.register(flags, "", "`URL` of NATS with JetStream, or several with commas (default: an embedded server)")
	flags.StringVar(&f.cfg.NATSListen, "nats-listen", defaultNATS, "`address` of the embedded NATS")
	flags.StringVar(&f.cfg.HTTPListen, "http-listen", "127.0.0.1:9091", "`address` of the status page, the API, the probes and the metrics")
	flags.StringVar(&f.cfg.DataDir, "data-dir", stateDir(), "`folder` for the embedded brokers' data")
	flags.DurationVar(&f.cfg.SweepInterval, "sweep-interval", 5*time.Minute, "time between sweeps, which check every table")
	flags.DurationVar(&f.cfg.ReloadInterval, "reload-interval", 10*time.Second,
		"time between readings of the settings files; 0 reads them only at the start")
	flags.DurationVar(&f.cfg.Drain, "drain-timeout", 20*time.Second, "how long running tasks may go on after SIGTERM")
	return f, cmd
}

// stateDir follows the XDG convention. It is empty for a user with no home.
func stateDir() string {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "dredge")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "dredge")
	}
	return ""
}

func (f *serveFlags) serve(cmd *cobra.Command) error {
	cfg, err := f.serviceConfig(cmd)
	if err != nil {
		return err
	}
	stopTraces, err := telemetry.StartTraces(cmd.Context(), cfg.Log)
	if err != nil {
		return err
	}
	defer stopTraces()
	s, err := app.Start(cmd.Context(), cfg)
	if err != nil {
		if cmd.Context().Err() != nil {
			return nil //nolint:nilerr // told to stop while starting
		}
		return err
	}
	return s.Wait()
}

var topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func (f *serveFlags) serviceConfig(cmd *cobra.Command) (app.Config, error) {
	src, err := f.prepare(cmd, "", func() bool {
		roles, _ := choose("roles", f.roles)
		return roles["consumer"]
	})
	if err != nil {
		return app.Config{}, err
	}
	roles, err := choose("roles", f.roles)
	if err != nil {
		return app.Config{}, err
	}
	cfg := f.cfg
	if mechanism := cfg.KafkaLogin.Mechanism; mechanism != "" {
		if cfg.KafkaLogin.Mechanism, err = chooseOne("kafka-sasl", mechanism); err != nil {
			return cfg, err
		}
	}
	cfg.APIKey, cfg.CommitKey, cfg.KafkaLogin.Password = secret("api-key"), secret("commit-key"), secret("kafka-password")
	if cfg.NoKafka = len(cfg.Kafka) == 1 && strings.EqualFold(strings.TrimSpace(cfg.Kafka[0]), "none"); cfg.NoKafka {
		cfg.Kafka, cfg.KafkaLogin = nil, consumer.KafkaLogin{}
	}
	cfg.Options, cfg.Consumer, cfg.Compactor, cfg.Syncer = f.options, roles["consumer"], roles["compactor"], roles["syncer"]
	current := served{src, f.selected}
	settings, err := current.snapshot()
	if err != nil {
		return cfg, err
	}
	cfg.Tables = settings.Tables
	if cfg.ReloadInterval > 0 {
		cfg.Reload = f.reloader(cmd, current)
	}
	switch {
	case cfg.SweepInterval <= 0:
		return cfg, fault.Usagef("--sweep-interval is %s, but must be longer than zero", cfg.SweepInterval)
	case !topicPattern.MatchString(cfg.Topic):
		return cfg, fault.Usagef("--topic is %q, but must be 1 to 249 letters, digits, dots, dashes or underscores", cfg.Topic)
	case cfg.ReloadInterval < 0 || cfg.Drain < 0:
		return cfg, fault.Usagef("--reload-interval and --drain-timeout cannot be negative")
	case len(cfg.Kafka) == 0 && cfg.Consumer && cfg.KafkaLogin != consumer.KafkaLogin{Password: cfg.KafkaLogin.Password}:
		return cfg, fault.Usagef("the embedded Kafka has no TLS or SASL; name your brokers with --kafka")
	case cfg.NATS.URL == "" && cfg.NATS != natsconn.Server{Token: cfg.NATS.Token}:
		return cfg, fault.Usagef("the embedded NATS takes only DREDGE_NATS_TOKEN; for credentials or TLS, name your server with --nats")
	case cfg.Group == "":
		return cfg, fault.Usagef("--kafka-group is empty; give the consumer group a name, such as dredge")
	case cfg.DataDir == "" && (cfg.NATS.URL == "" || cfg.Consumer && len(cfg.Kafka) == 0 && !cfg.NoKafka):
		return cfg, fault.Usagef("the embedded brokers need a folder; pass --data-dir")
	}
	if len(cfg.Tables.Paths())+len(cfg.Tables.Roots()) == 0 {
		cfg.Log.Warn("no tables are configured, so every event and task will be skipped; pass --table or --tables-under")
	}
	cfg.OnReport = f.planPrinter(cmd.OutOrStdout())
	return cfg, nil
}
