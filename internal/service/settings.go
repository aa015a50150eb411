package service

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dredge/dredge/config"
	"github.com/dredge/dredge/internal/storage"
)

// Settings is the part of the service's configuration that can change while it runs.
type Settings struct {
	Tables config.Selection
	// Of gives the settings of the table at a normalized location.
	Of func(location string) (config.Table, error)
}

// edition is the settings as they were read at one time.
type edition struct {
	tables  config.Selection
	options Options
	parsed  sync.Map // location to *config.Table
}

// serves reports whether the table that a message names is a configured one.
func (e *edition) serves(table string) bool {
	// Without this, "root/a/../../b" would count as a table under root.
	location, err := storage.Normalize(table)
	return err == nil && location == table && e.tables.Includes(location)
}

func (e *edition) settings(location string) (config.Table, error) {
	if known, ok := e.parsed.Load(location); ok {
		return *known.(*config.Table), nil
	}
	settings, err := e.options.settings(location)
	if err == nil {
		e.parsed.Store(location, &settings)
	}
	return settings, err
}

func (e *edition) priority(location string) int {
	settings, _ := e.settings(location) // the table's step reports bad settings
	return max(1, settings.Priority)
}

// live holds the edition in force.
type live struct {
	atomic.Pointer[edition]
	// trouble is why the latest settings were not taken.
	trouble atomic.Pointer[string]
}

func newLive(cfg Config) *live {
	l := new(live)
	l.Store(&edition{tables: cfg.Tables, options: cfg.Options})
	l.trouble.Store(new(""))
	return l
}

// keepReloading takes new settings as they come, and keeps the old ones over bad ones.
func (s *Service) keepReloading(ctx context.Context) {
	for ticks := time.Tick(s.cfg.ReloadInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		fresh, err := s.cfg.Reload(ctx)
		trouble := ""
		if err != nil && ctx.Err() == nil {
			trouble = err.Error()
		}
		if *s.live.trouble.Swap(&trouble) != trouble && trouble != "" {
			s.cfg.Log.Error("the new settings are bad, so the old ones stay in force", "error", err)
		}
		if fresh == nil {
			continue
		}
		options := s.cfg.Options
		options.Settings = fresh.Of
		s.live.Store(&edition{tables: fresh.Tables, options: options})
		s.cfg.Log.Info("reloaded the settings")
		if s.consumer != nil {
			s.consumer.Sweep()
		}
	}
}
