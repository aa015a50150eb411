package kerberos

import (
	"errors"
	"math/bits"
	"net"
	"slices"
	"strings"
)

// These are the bits by which a server offers each protection of the messages.
const (
	unprotected = 1 << iota
	signed
	encrypted
)

// Layer protects a connection's messages as its server has asked. It is not safe for concurrent use.
type Layer struct {
	context    *context
	protection byte
}

// Step is the place of a token among the three that a client sends.
type Step int

// A protocol marks the first token and the last in its own way.
const (
	First Step = iota
	Middle
	Last
)

// Negotiate runs SASL's GSSAPI, of RFC 4752, with the server at address, and takes the strongest protection that it offers.
// In the server's principal, _HOST stands for its host. exchange sends a token, and returns the reply.
func (l *Login) Negotiate(principal, address string, exchange func(Step, []byte) ([]byte, error)) (*Layer, error) {
	x, err := l.establish(serviceAt(principal, address), func(token []byte) ([]byte, error) { return exchange(First, token) })
	if err != nil {
		return nil, err
	}
	offer, err := exchange(Middle, []byte{})
	if err == nil {
		offer, err = x.unwrap(offer, false)
	}
	if err != nil {
		return nil, err
	}
	// The other three bytes are the size of the largest message, which neither Hadoop's servers nor Hive's enforce.
	choice := []byte{unprotected, 0, 0, 0}
	switch {
	case len(offer) != len(choice):
		return nil, errors.New("the server's offer of protection is malformed")
	case offer[0]&encrypted != 0:
		choice = []byte{encrypted, 0xFF, 0xFF, 0xFF}
	case offer[0]&signed != 0:
		choice = []byte{signed, 0xFF, 0xFF, 0xFF}
	}
	token, err := x.wrap(choice, false)
	if err == nil {
		_, err = exchange(Last, token)
	}
	return &Layer{x, choice[0]}, err
}

// serviceAt leaves out the realm, which krb5.conf decides. As in Hadoop, an IP address stands for its host's name.
func serviceAt(principal, address string) string {
	service, _, _ := strings.Cut(principal, "@")
	host, _, _ := net.SplitHostPort(address) // it was good enough to dial
	if ip := net.ParseIP(host); ip != nil && strings.Contains(service, "_HOST") {
		names, _ := net.LookupAddr(host) // With none, the KDC says that it knows no such service.
		for _, name := range slices.Backward(names) {
			if ips, _ := net.LookupIP(name); slices.ContainsFunc(ips, ip.Equal) {
				host = strings.TrimSuffix(name, ".")
			}
		}
	}
	return strings.Replace(service, "_HOST", strings.ToLower(host), 1)
}

// Strength is 0 if messages go as they are, 1 if they are signed, and 2 if they are encrypted.
func (l *Layer) Strength() int { return bits.TrailingZeros8(l.protection) }

// Protects reports whether Wrap and Unwrap change anything.
func (l *Layer) Protects() bool { return l.protection != unprotected }

// Wrap gives what to send for a message.
func (l *Layer) Wrap(message []byte) ([]byte, error) {
	if !l.Protects() {
		return message, nil
	}
	return l.context.wrap(message, l.protection == encrypted)
}

// Unwrap checks what the server has sent next, and gives its message.
func (l *Layer) Unwrap(token []byte) ([]byte, error) {
	if !l.Protects() {
		return token, nil
	}
	return l.context.unwrap(token, l.protection == encrypted)
}
