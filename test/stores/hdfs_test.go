//go:build hudi && hdfs

package stores

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/base/parallel"
	"github.com/dredge/dredge/internal/storage"
	"github.com/dredge/dredge/lockmgr"
	"github.com/dredge/dredge/lockmgr/storelock"
	"github.com/dredge/dredge/test/fixture"
	"github.com/dredge/dredge/test/layout"
	"github.com/dredge/dredge/test/locktest"
	"github.com/dredge/dredge/test/rows"
	"github.com/dredge/dredge/test/spark"
)

type hdfsCase struct {
	name string
	test func(*testing.T, *miniCluster)
}

// everyCluster holds with and without Kerberos.
var everyCluster = []hdfsCase{
	{"contract", hdfsContract},
	{"open-log", openLog},
	{"replaced-while-read", replacedWhileRead},
	{"denied", denied},
	{"failover", throughFailovers},
}

func runCases(t *testing.T, c *miniCluster, cases ...hdfsCase) {
	for _, each := range slices.Concat(everyCluster, cases) {
		t.Run(each.name, func(t *testing.T) { each.test(t, c) })
	}
}

func TestHDFS(t *testing.T) {
	runCases(t, startHDFS(t, nil), hdfsCase{"leases", hdfsLeases}, hdfsCase{"access", copiesAccess}, hdfsCase{"many-pages", hdfsPages},
		hdfsCase{"lost-reply", lostRenameReply}, hdfsCase{"hung-name-node", hungNameNode}, hdfsCase{"erasure-coding", erasureCoding},
		hdfsCase{"no-active-name-node", noActiveNameNode}, hdfsCase{"other-services", otherServices}, judgedBy("0.15.0"))
}

func TestHDFSWithKerberos(t *testing.T) {
	runCases(t, startHDFS(t, kerberized), hdfsCase{"wrong-keytab", wrongKeytab}, hdfsCase{"expired-ticket", expiredTicket},
		hdfsCase{"wrong-settings", wrongKerberosSettings}, judgedBy("1.2.0"))
}

// A relay shows what an eavesdropper would see.
func TestHDFSWithProtectedCalls(t *testing.T) {
	for protection, readable := range map[string]bool{"integrity": true, "privacy": false} {
		t.Run(protection, func(t *testing.T) {
			c := startHDFS(t, kerberized.With(spark.Options{"hadoop.rpc.protection": protection}))
			runCases(t, c, hdfsCase{"many-pages", hdfsPages}, hdfsCase{"on-the-wire", func(t *testing.T, c *miniCluster) {
				var seen atomic.Bool
				address := relay(t, c.nameNodes[c.active], func(request []byte) bool {
					seen.CompareAndSwap(false, bytes.Contains(request, []byte("secret-name")))
					return false
				})
				if must(t, open(t, "hdfs://"+address+folder(t)).Create(t.Context(), "secret-name", nil)); seen.Load() != readable {
					t.Errorf("the file's name could be read: %t", seen.Load())
				}
			}})
		})
	}
}

func hdfsContract(t *testing.T, _ *miniCluster) {
	for name, test := range everyStore {
		t.Run(name, func(t *testing.T) { test(t, hdfsTable(t)) })
	}
}

func hdfsLeases(t *testing.T, c *miniCluster) {
	locktest.Run(t, func(t *testing.T, ttl time.Duration) locktest.Backend {
		return locktest.BackendFunc(func(table string) (lockmgr.Locker, func(), func()) {
			address, cut, mend := locktest.Proxy(t, c.nameNodes[c.active])
			return storelock.New(open(t, "hdfs://"+address+folder(t)+"/"+table), ttl), cut, mend
		})
	})
}

func openLog(t *testing.T, c *miniCluster) {
	const name = ".file_001.log.1_0-1-1"
	table, path, content := hdfsTable(t), folder(t)+"/"+name, ""
	add := func(letter string, count int) {
		c.run(t, "append %s %s %d", path, letter, count)
		content += strings.Repeat(letter, count)
	}
	check := func() {
		t.Helper()
		if stale := c.run(t, "size %s", path); stale == fmt.Sprint(len(content)) {
			t.Fatal("the name node has the true size, so this shows nothing")
		}
		e, err := table.Stat(t.Context(), name)
		if listed := names(t, table, ""); err != nil || e.Size != int64(len(content)) || listed[0] != fmt.Sprint(name, " ", e.Size, " false") {
			t.Errorf("of %d bytes, Stat gave %d, %v, and the listing %q", len(content), e.Size, err, listed)
		}
		wantContent(t, table, name, []byte(content))
	}
	add("a", 100)
	add("b", ranged)
	check()
	c.run(t, "close %s", path)
	before, last := table.File(t.Context(), name, int64(len(content))), make([]byte, 1)
	for _, size := range []int{7, hdfsBlock} { // within the block, and into the next
		_, err := before.ReadAt(last, before.Size()-1)
		if err != nil || string(last) != "b" {
			t.Errorf("read %q, %v from a log that has grown", last, err)
		}
		add("c", size)
		add("d", 9)
		check()
	}
}

// A lease is renewed in this way. A reader must find one whole version, and never no file.
func replacedWhileRead(t *testing.T, _ *miniCluster) {
	table := hdfsTable(t)
	must(t, table.Put(t.Context(), "f", noise(1)))
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for !done.Load() {
				if got, err := table.Read(t.Context(), "f"); err != nil || len(got) == 0 || !bytes.Equal(got, noise(len(got))) {
					t.Errorf("read %d bytes that are no version, %v", len(got), err)
				}
			}
		})
	}
	defer readers.Wait()
	defer done.Store(true)
	for n := range 60 {
		must(t, table.Put(t.Context(), "f", noise(1+n%2*100+n)))
	}
}

// wantFault checks that each kind of call fails with these words, as a fault that is tried again later.
func wantFault(t *testing.T, ctx context.Context, table *storage.Store, words string) {
	t.Helper()
	var all sync.WaitGroup
	for name, call := range map[string]func() error{
		"stat":   func() error { _, err := table.Stat(ctx, "f"); return err },
		"read":   func() error { _, err := table.Read(ctx, "f"); return err },
		"list":   func() error { _, err := table.List(ctx, ""); return err },
		"create": func() error { return table.Create(ctx, "g", nil) },
		"delete": func() error { return table.Delete(ctx, "f") },
	} {
		all.Go(func() {
			err := call()
			if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || fault.Permanent(err) || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: %v; want a passing fault with %q", name, err, words)
			} else if name == "read" {
				t.Log(err)
			}
		})
	}
	all.Wait()
}

func denied(t *testing.T, c *miniCluster) {
	table := hdfsTable(t)
	must(t, table.Put(t.Context(), "f", noise(3)))
	c.run(t, "shell -chown hdfs %s", folder(t))
	c.run(t, "shell -chmod 700 %s", folder(t))
	wantFault(t, t.Context(), table, "Permission denied: user=dredge")
}

// Writers race for each name while the name nodes change places, and a large file is under way throughout.
func throughFailovers(t *testing.T, c *miniCluster) {
	table, data := hdfsTable(t), noise(storage.PartSize+3*hdfsBlock)
	large, err := table.NewFile(t.Context(), "large")
	must(t, err)
	defer large.Abort()
	_, err = large.Write(data[:storage.PartSize+1])
	must(t, err)
	var rounds atomic.Int32
	var done atomic.Bool
	var racing sync.WaitGroup
	racing.Go(func() {
		for !done.Load() {
			name := fmt.Sprint("p/", rounds.Load())
			var winners atomic.Int32
			err := parallel.Each(t.Context(), 3, []int{1, 2, 3}, func(ctx context.Context, size int) error {
				err := table.Create(ctx, name, noise(size))
				if err == nil {
					winners.Add(1)
					wantContent(t, table, name, noise(size))
				}
				return storage.IgnoreExist(err)
			})
			if err != nil || winners.Load() != 1 {
				t.Errorf("%s has %d winners, %v", name, winners.Load(), err)
			}
			rounds.Add(1)
		}
	})
	defer racing.Wait()
	defer done.Store(true)
	for _, change := range []func(*testing.T){c.failOver, c.loseActive, c.failOver} {
		change(t)
		for goal := rounds.Load() + 3; rounds.Load() < goal; {
			time.Sleep(20 * time.Millisecond)
		}
	}
	_, err = large.Write(data[storage.PartSize+1:])
	must(t, errors.Join(err, large.Finish()))
	wantContent(t, table, "large", data)
}

func noActiveNameNode(t *testing.T, c *miniCluster) {
	table := hdfsTable(t)
	must(t, table.Put(t.Context(), "f", noise(3)))
	c.run(t, "stop %d", c.active)
	wantFault(t, t.Context(), table, "no available namenodes")
	var waiting sync.WaitGroup
	waiting.Go(func() { wantContent(t, table, "f", noise(3)) })
	defer waiting.Wait()
	c.run(t, "start %d", c.active)
	c.run(t, "activate %d", c.active)
}

func hungNameNode(t *testing.T, c *miniCluster) {
	must(t, hdfsTable(t).Put(t.Context(), "f", noise(3)))
	var asked atomic.Int32
	hung := front(t, func(net.Conn) { asked.Add(1) })
	c.useSettings(t, spark.Options{"dfs.namenode.rpc-address.lake.nn0": hung, "dfs.namenode.rpc-address.lake.nn1": c.nameNodes[c.active]})
	if wantContent(t, hdfsTable(t), "f", noise(3)); asked.Load() == 0 {
		t.Error("the name node that hangs was not asked")
	}
}

func lostRenameReply(t *testing.T, c *miniCluster) {
	var lose atomic.Bool
	address := relay(t, c.nameNodes[c.active], func(request []byte) bool { return isRename(request) && lose.Swap(false) })
	table := open(t, "hdfs://"+address+folder(t))
	for _, want := range []error{nil, fs.ErrExist} {
		lose.Store(true)
		if err := table.Create(t.Context(), "claim", nil); !errors.Is(err, want) || lose.Load() {
			t.Errorf("Create = %v, want %v; the reply was lost: %t", err, want, !lose.Load())
		}
	}
	if left := names(t, table, storage.TempDir); left != nil {
		t.Errorf("the drafts %q are left", left)
	}
}

func hdfsPages(t *testing.T, c *miniCluster) {
	var want, paths []string
	for n := range 1001 {
		name := fmt.Sprintf(".file_001.log.%04d", n)
		want, paths = append(want, name+" 0 false"), append(paths, folder(t)+"/"+name)
	}
	c.run(t, "shell -mkdir -p %s", folder(t))
	c.run(t, "shell -touchz %s", strings.Join(paths, " "))
	if got := names(t, hdfsTable(t), ""); !slices.Equal(got, want) {
		t.Errorf("listed %d files, want %d", len(got), len(want))
	}
}

func copiesAccess(t *testing.T, c *miniCluster) {
	for _, user := range []string{"hdfs", "dredge"} {
		root := folder(t) + "/" + user
		properties := root + "/.hoodie/hoodie.properties"
		for _, command := range []string{"-mkdir -p " + root + "/.hoodie", "-touchz " + properties, "-chown -R spark:writers " + root,
			"-chmod -R 770 " + root, "-setfacl --set user::rw-,user:analyst:r--,group::rw-,other::--- " + properties} {
			c.run(t, "shell %s", command)
		}
		t.Setenv("HADOOP_USER_NAME", user)
		must(t, open(t, lake+root).Create(t.Context(), "a/b/f", noise(3)))
		for made, example := range map[string]string{root + "/a/b/f": properties, root + "/a/b": root} {
			want := c.run(t, "access %s", example)
			if user != "hdfs" { // only the superuser may give a file away
				want = strings.Replace(want, "spark", user, 1)
			}
			if got := c.run(t, "access %s", made); got != want {
				t.Errorf("%s has %s, want %s", made, got, want)
			}
		}
	}
	c.run(t, "shell -chgrp others %s/dredge/.hoodie/hoodie.properties", folder(t))
	err := open(t, lake+folder(t)+"/dredge").Create(t.Context(), "g", noise(3))
	if !errors.Is(err, fault.ErrRefused) || !strings.Contains(err.Error(), "group others") {
		t.Errorf("with a group that dredge is not in: %v", err)
	}
}

func erasureCoding(t *testing.T, c *miniCluster) {
	table := hdfsTable(t)
	must(t, table.Put(t.Context(), "replicated", nil))
	c.run(t, "stripe %s", folder(t))
	c.run(t, "shell -touchz %s/f", folder(t))
	_, readErr := table.Read(t.Context(), "f")
	for _, err := range []error{readErr, table.Create(t.Context(), "g", noise(3))} {
		if !errors.Is(err, fault.ErrRefused) || !strings.Contains(err.Error(), "erasure coding") {
			t.Error(err)
		}
	}
}

func wrongKeytab(t *testing.T, c *miniCluster) {
	must(t, hdfsTable(t).Put(t.Context(), "f", noise(3)))
	old, current, inUse := c.kdc.Keytab(t, "rotated"), c.kdc.Keytab(t, "rotated"), filepath.Join(t.TempDir(), "keytab")
	t.Setenv("KRB5_CLIENT_KTNAME", inUse)
	table := hdfsTable(t)
	wantFault(t, t.Context(), table, "sign in to Kerberos with the keytab "+inUse)
	must(t, os.Rename(old, inUse))
	wantFault(t, t.Context(), table, "as rotated@")
	must(t, os.Rename(current, inUse))
	wantContent(t, table, "f", noise(3))
}

func expiredTicket(t *testing.T, c *miniCluster) {
	must(t, hdfsTable(t).Put(t.Context(), "f", noise(3)))
	cache := filepath.Join(t.TempDir(), "cache")
	t.Setenv("KRB5_CLIENT_KTNAME", "")
	t.Setenv("KRB5CCNAME", "FILE:"+cache)
	table := hdfsTable(t)
	c.kdc.Kinit(t, cache, c.keytab, "dredge", 4*time.Second)
	wantContent(t, table, "f", noise(3))
	time.Sleep(7 * time.Second) // The connection that has signed in must close too.
	wantFault(t, t.Context(), table, "the ticket expired at")
	c.kdc.Kinit(t, cache, c.keytab, "dredge", time.Hour)
	wantContent(t, table, "f", noise(3))
}

func wrongKerberosSettings(t *testing.T, c *miniCluster) {
	must(t, hdfsTable(t).Put(t.Context(), "f", noise(3)))
	for words, change := range map[string]spark.Options{
		"hadoop.security.authentication":  {"hadoop.security.authentication": "simple"},
		"dfs.namenode.kerberos.principal": {"dfs.namenode.kerberos.principal": "nobody/_HOST"},
		"offers only authentication":      {"hadoop.rpc.protection": "privacy"},
	} {
		c.useSettings(t, change)
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		wantFault(t, ctx, hdfsTable(t), words)
		cancel()
	}
}

// The other services copy files and delete folders, and a survey walks the lake.
func otherServices(t *testing.T, c *miniCluster) {
	const name = "v9-event-types"
	table, local := open(t, lake+folder(t)+"/db/trips"), t.TempDir()
	upload(t, os.DirFS(fixture.Unpack(t, name)), table)
	if found := c.dredge(t, "survey", "--tables-under", lake+folder(t)); !strings.Contains(found, "db/trips") {
		t.Errorf("the survey says:\n%s", found)
	}
	c.dredge(t, "repair", "--offline", "--base-path", table.Location())
	c.dredge(t, "run", "--offline", "--base-path", table.Location(), "--services", "clustering,clean",
		"--hoodie-conf", "hoodie.spark.sql.optimized.writes.enable=false", "--hoodie-conf", "hoodie.clean.fileversions.retained=1")
	c.dredge(t, "verify", "--base-path", table.Location())
	download(t, table, local)
	var got []rows.Row
	for _, f := range layout.BaseFiles(t, local) {
		if !slices.Contains(layout.Instants(t, local, "replacecommit"), f.Instant) {
			t.Errorf("the clean has left %s", f.Path)
		}
		got = append(got, rows.ReadParquet(t, f.Path)...)
	}
	rows.Same(t, "the new files", got, rows.ReadParquet(t, fixture.SnapshotFile(t, name)))
}
