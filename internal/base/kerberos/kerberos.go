// Package kerberos signs in with the keytab or the ticket cache that MIT Kerberos's
// environment variables name, and follows that file as it is replaced.
package kerberos

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/dredge/dredge/internal/base/fault"
)

// Variables are the environment variables that FromEnvironment reads.
var Variables = []string{"KRB5_CONFIG", "KRB5_CLIENT_KTNAME", "KRB5CCNAME"}

// keepFailure is how long a failed sign-in is not repeated with the same files. A directory
// locks an account that tries a wrong key often.
const keepFailure = 10 * time.Second

// Login is one identity. It is safe for concurrent use.
type Login struct {
	files files

	mu sync.Mutex
	// The rest is the outcome of the last sign-in, which was made with these contents.
	config, secret []byte
	client         *client.Client
	err            error
	// until is when that outcome lapses. It is zero for a keytab's client, which renews its own tickets, until the KDC refuses it.
	until time.Time
}

type files struct {
	config, secret string
	isKeytab       bool
}

// logins holds a *Login for each files.
var logins sync.Map

// FromEnvironment gives the login of the keytab, or else of the ticket cache. It reads nothing yet.
func FromEnvironment() *Login {
	keys := os.Getenv("KRB5_CLIENT_KTNAME")
	secret := cmp.Or(keys, os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
	f := files{cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"), strings.TrimPrefix(secret, "FILE:"), keys != ""}
	login, _ := logins.LoadOrStore(f, &Login{files: f})
	return login.(*Login)
}

// Name signs in, and gives the principal with its realm.
func (l *Login) Name() (string, error) {
	c, err := l.signedIn()
	if err != nil {
		return "", err
	}
	return c.Credentials.CName().PrincipalNameString() + "@" + c.Credentials.Realm(), nil
}

// signedIn gives errors that never match fs.ErrNotExist, which a caller could take for a missing file of a table.
func (l *Login) signedIn() (*client.Client, error) {
	c, err := l.current()
	if err == nil {
		return c, nil
	}
	kind, remedy := "ticket cache", "Run kinit with a FILE: cache, or set KRB5_CLIENT_KTNAME to a keytab"
	if l.files.isKeytab {
		kind, remedy = "keytab", "Check KRB5_CLIENT_KTNAME, KRB5_CONFIG and the KDC"
	}
	return nil, fault.WithRemedy(fmt.Errorf("sign in to Kerberos with the %s %s: %s", kind, l.files.secret, err.Error()), "%s", remedy)
}

func (l *Login) current() (*client.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	conf, confErr := os.ReadFile(l.files.config)
	secret, secretErr := os.ReadFile(l.files.secret)
	if err := cmp.Or(confErr, secretErr); err != nil {
		return nil, err
	}
	known := (l.client != nil || l.err != nil) && bytes.Equal(conf, l.config) && bytes.Equal(secret, l.secret)
	if !known || !l.until.IsZero() && time.Now().After(l.until) {
		if l.client != nil {
			// It would go on renewing its ticket, perhaps with a key that is now wrong. A sign-in that is under way gets time to end.
			time.AfterFunc(time.Minute, l.client.Destroy)
		}
		l.config, l.secret = conf, secret
		if l.client, l.until, l.err = l.signIn(); l.err != nil {
			l.until = time.Now().Add(keepFailure)
		}
	}
	return l.client, l.err
}

// noteRefusal has a keytab's client lapse soon, if err is the KDC's. The library would go on using a ticket that is void,
// and trying to renew one that has expired during an outage, for up to two days.
func (l *Login) noteRefusal(c *client.Client, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e, _ := errors.AsType[krberror.Krberror](err); e.RootCause == krberror.KDCError && c == l.client && l.until.IsZero() {
		l.until = time.Now().Add(keepFailure)
	}
}

func (l *Login) signIn() (c *client.Client, until time.Time, err error) {
	// The library indexes past the end of a short file, as one is while kinit writes it.
	defer func() {
		if recover() != nil {
			c, err = nil, errors.New("the file is damaged")
		}
	}()
	conf, err := config.NewFromString(string(l.config))
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, until, fmt.Errorf("%s: %w", l.files.config, err)
	}
	if l.files.isKeytab {
		c, err = withKeytab(l.secret, conf)
		return c, until, err
	}
	return withCache(l.secret, conf)
}

// withKeytab signs in as the keytab's first principal, as MIT's clients do.
func withKeytab(data []byte, conf *config.Config) (*client.Client, error) {
	keys := keytab.New()
	// The library's error would quote the keys.
	if keys.Unmarshal(data) != nil || len(keys.Entries) == 0 {
		return nil, errors.New("the file is damaged, or has no key")
	}
	first := keys.Entries[0].Principal
	name := strings.Join(first.Components, "/")
	// Active Directory does not answer the negotiation of FAST.
	c := client.NewWithKeytab(name, first.Realm, keys, conf, client.DisablePAFXFAST(true))
	if err := c.Login(); err != nil {
		return nil, fmt.Errorf("as %s@%s: %w", name, first.Realm, err)
	}
	return c, nil
}

func withCache(data []byte, conf *config.Config) (*client.Client, time.Time, error) {
	var cache credentials.CCache
	if err := cache.Unmarshal(data); err != nil {
		return nil, time.Time{}, err
	}
	ticket, ok := cache.GetEntry(types.PrincipalName{NameString: []string{"krbtgt", cache.GetClientRealm()}})
	if !ok {
		return nil, time.Time{}, errors.New("it has no ticket-granting ticket")
	}
	if time.Now().After(ticket.EndTime) {
		return nil, time.Time{}, fmt.Errorf("the ticket expired at %s", ticket.EndTime.UTC().Format(time.RFC3339))
	}
	c, err := client.NewFromCCache(&cache, conf, client.DisablePAFXFAST(true))
	return c, ticket.EndTime, err
}
