package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/storage"
)

// The contract is checked on a real cluster, in test/stores. These tests need none.

// useFiles takes the cluster's settings as name=value.
func useFiles(t *testing.T, pairs ...string) {
	dir, site := t.TempDir(), "<configuration>"
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		site += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
	}
	if err := os.WriteFile(filepath.Join(dir, "hdfs-site.xml"), []byte(site+"</configuration>"), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv(userVariable, "ann")
	t.Setenv("KRB5_CONFIG", os.DevNull)
	t.Setenv("KRB5_CLIENT_KTNAME", filepath.Join(dir, "keytab"))
}

const kerberosOn = "hadoop.security.authentication=kerberos"

func TestAHostIsANameServiceOrANameNode(t *testing.T) {
	useFiles(t, "dfs.ha.namenodes.pair=b, a", "dfs.namenode.rpc-address.pair.a=one:1", "dfs.namenode.rpc-address.pair.b=two",
		"dfs.namenode.rpc-address.single=three:3", "dfs.data.transfer.protection=privacy")
	for host, want := range map[string]string{"pair": "[two:8020 one:1]", "single": "[three:3]", "other": "[other:8020]", "[::1]:9": "[[::1]:9]"} {
		o, err := settingsFor(host).options()
		if err != nil || fmt.Sprint(o.Addresses) != want || o.User != "ann" || o.login != nil || o.DataTransferProtection != "" {
			t.Errorf("%s gives %+v, %v", host, o, err)
		}
	}
}

func TestANameServiceMayHaveItsOwnPrincipal(t *testing.T) {
	useFiles(t, kerberosOn, "dfs.namenode.kerberos.principal=nn/_HOST", "dfs.namenode.kerberos.principal.own=own/_HOST",
		"dfs.data.transfer.protection=privacy")
	for host, want := range map[string]string{"own": "own/_HOST", "other": "nn/_HOST"} {
		o, err := settingsFor(host).options()
		if err != nil || o.principal != want || o.login == nil || o.DataTransferProtection != "privacy" {
			t.Errorf("%s gives %+v, %v", host, o, err)
		}
	}
}

func TestTheWeakestListedProtectionIsTheLeast(t *testing.T) {
	for list, want := range map[string]int{"": 0, "Privacy": 2, "privacy, integrity": 1, "authentication,privacy": 0, "secrecy": -1} {
		useFiles(t, kerberosOn, "dfs.namenode.kerberos.principal=nn/_HOST", protectionKey+"="+list)
		o, err := settingsFor("lake").options()
		if errors.Is(err, fault.ErrUsage) != (want < 0) || want >= 0 && o.leastProtection != want {
			t.Errorf("%q gives %d, and %v", list, o.leastProtection, err)
		}
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for words, pair := range map[string]string{
		"dfs.namenode.rpc-address.lake.a": "dfs.ha.namenodes.lake=a", "dfs.namenode.kerberos.principal": kerberosOn, "HADOOP_CONF_DIR": "a=<",
	} {
		useFiles(t, pair)
		if _, err := storage.Open(t.Context(), "hdfs://lake/t"); !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

// rudeNameNode hangs up on every connection, and counts them.
func rudeNameNode(t *testing.T) (address string, connections *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	connections = new(atomic.Int32)
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			connections.Add(1)
			c.Close()
		}
	}()
	return listener.Addr().String(), connections
}

func wantPassingFault(t *testing.T, ctx context.Context, address, words string) {
	t.Helper()
	table, err := storage.Open(ctx, "hdfs://"+address+"/t")
	if err == nil {
		_, err = table.Read(ctx, "f")
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) || fault.Permanent(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a passing fault with %q", err, words)
	}
}

func TestANameNodeThatIsDownIsTriedAgainAndNamed(t *testing.T) {
	useFiles(t)
	address, connections := rudeNameNode(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for connections.Load() < 3 && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		cancel()
	}()
	if wantPassingFault(t, ctx, address, "HDFS at "+address); connections.Load() < 3 {
		t.Errorf("it was tried %d times", connections.Load())
	}
}

func TestAMissingKeytabIsNoMissingFile(t *testing.T) {
	useFiles(t, kerberosOn, "dfs.namenode.kerberos.principal=nn/host")
	address, _ := rudeNameNode(t)
	wantPassingFault(t, t.Context(), address, "with the keytab "+os.Getenv("KRB5_CLIENT_KTNAME"))
}
