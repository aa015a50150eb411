package writerlock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/dredge/dredge/config"
	"github.com/dredge/dredge/internal/fault"
	"github.com/dredge/dredge/internal/lease"
	"github.com/dredge/dredge/internal/thriftconn"
	"github.com/dredge/dredge/lockmgr"
)

// hiveLock is an exclusive lock on a table's name in a Hive metastore.
type hiveLock struct{ settings config.Lock }

// call runs work on a connection of its own, since a lock outlives any.
func (h hiveLock) call(work func(*hms.ThriftHiveMetastoreClient) error) error {
	var addresses []string
	for uri := range strings.SplitSeq(h.settings.HiveURIs, ",") {
		u, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || u.Scheme != "thrift" || u.Port() == "" {
			return fault.Usagef("hoodie.write.lock.hivemetastore.uris must be a list of thrift://host:port")
		}
		addresses = append(addresses, u.Host)
	}
	conn := thriftconn.New(addresses, nil)
	defer conn.Close()
	err := work(hms.NewThriftHiveMetastoreClient(conn))
	if _, gone := errors.AsType[*hms.NoSuchLockException](err); gone {
		return lockmgr.ErrLost
	}
	return err
}

func (h hiveLock) take(ctx context.Context, g *lease.Grant) (holder string, err error) {
	// Hive 2 tells names apart by case, so they stay as the writers spell them.
	database, table := h.settings.HiveDatabase, h.settings.HiveTable
	var id int64
	err = h.call(func(api *hms.ThriftHiveMetastoreClient) error {
		if holder, err = clearDeadLocks(ctx, api, database, table, g.TTL); holder != "" || err != nil {
			return err
		}
		host, _ := os.Hostname() // only for people to read
		request := hms.NewLockRequest()
		// The column holds 128 characters, and the end of the name tells holds apart.
		request.User, request.Hostname = lease.OwnerPrefix+tail(g.Owner[len(lease.OwnerPrefix):], 120), tail(host, 120)
		request.Component = []*hms.LockComponent{{
			Type: hms.LockType_EXCLUSIVE, Level: hms.LockLevel_TABLE, Dbname: database, Tablename: &table,
			OperationType: hms.DataOperationType_NO_TXN,
		}}
		reply, err := api.Lock(ctx, request)
		if err != nil {
			return err
		}
		if id = reply.Lockid; reply.State == hms.LockState_ACQUIRED {
			return nil
		}
		// An entry that is left waiting blocks everyone behind it.
		holder = newcomer
		return api.Unlock(ctx, &hms.UnlockRequest{Lockid: id})
	})
	if err != nil {
		return "", fmt.Errorf("lock %s.%s in the metastore: %w", database, table, err)
	}
	g.Renew = func(ctx context.Context) error {
		return h.call(func(api *hms.ThriftHiveMetastoreClient) error {
			return api.Heartbeat(ctx, &hms.HeartbeatRequest{Lockid: &id})
		})
	}
	g.Free = func(ctx context.Context) error {
		return unlessLost(h.call(func(api *hms.ThriftHiveMetastoreClient) error {
			return api.Unlock(ctx, &hms.UnlockRequest{Lockid: id})
		}))
	}
	return holder, nil
}

func (h hiveLock) heldByDredge(ctx context.Context) (held bool, _ error) {
	err := h.call(func(api *hms.ThriftHiveMetastoreClient) error {
		reply, err := api.ShowLocks(ctx, &hms.ShowLocksRequest{Dbname: &h.settings.HiveDatabase, Tablename: &h.settings.HiveTable})
		held = err == nil && slices.ContainsFunc(reply.Locks, func(l *hms.ShowLocksResponseElement) bool { return strings.HasPrefix(l.User, lease.OwnerPrefix) })
		return err
	})
	return held, err
}

// clearDeadLocks removes what dead dredges left, which only a metastore that runs
// its housekeeping would. It names the holder of any other lock.
func clearDeadLocks(ctx context.Context, api *hms.ThriftHiveMetastoreClient, database, table string, ttl time.Duration) (holder string, _ error) {
	reply, err := api.ShowLocks(ctx, &hms.ShowLocksRequest{Dbname: &database, Tablename: &table})
	if err != nil {
		return "", err
	}
	for _, l := range reply.Locks {
		if deadDredge(l.User, time.UnixMilli(l.Lastheartbeat), ttl) {
			if err := api.Unlock(ctx, &hms.UnlockRequest{Lockid: l.Lockid}); err != nil {
				return "", err
			}
		} else if l.State == hms.LockState_ACQUIRED {
			holder = cmp.Or(holder, l.User+" on "+l.Hostname)
		}
	}
	return holder, nil
}

func tail(s string, n int) string { return s[max(0, len(s)-n):] }
