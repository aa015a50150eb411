//go:build hudi && hdfs

package stores

import (
	"errors"
	"testing"
	"time"

	"github.com/dredge/dredge/internal/base/kerberos"
	"github.com/dredge/dredge/test/kdc"
)

// A new key at the KDC voids a ticket, as does an outage that lasts until the ticket has expired.
func TestHDFSSignsInAgainOnceItsTicketIsVoid(t *testing.T) {
	server := kdc.Start(t)
	server.Keytab(t, "hdfs/localhost")
	t.Setenv("KRB5_CONFIG", server.Config)
	t.Setenv("KRB5_CLIENT_KTNAME", server.Keytab(t, "dredge"))
	login, hasTicket := kerberos.FromEnvironment(), errors.New("it has a ticket to send")
	try := func() error {
		_, err := login.Negotiate("hdfs/localhost", "localhost:1", func(kerberos.Step, []byte) ([]byte, error) { return nil, hasTicket })
		return err
	}
	_, err := login.Name()
	must(t, err)
	server.Keytab(t, "krbtgt/"+kdc.Realm)
	if err = try(); errors.Is(err, hasTicket) {
		t.Fatal("the KDC still takes the ticket, so this shows nothing")
	}
	for end := time.Now().Add(20 * time.Second); !errors.Is(err, hasTicket); err = try() {
		if time.Now().After(end) {
			t.Fatal(err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}
