package kerberos

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// context protects the messages of one connection to a service, as RFC 4121 lays down. The library only signs them, and has
// the service prove nothing. It is not safe for concurrent use.
type context struct {
	key types.EncryptionKey
	// flags are those that every token has, in either direction.
	flags byte
	// sent and received number the next token. Java counts in 32 bits.
	sent, received uint32
}

// These are the flags of a token.
const (
	fromService = 1 << iota
	sealed
	servicesKey
)

// establish proves this identity to a service, such as "hive/host", and has the service prove its own.
// exchange sends a token, and returns the reply.
func (l *Login) establish(service string, exchange func([]byte) ([]byte, error)) (*context, error) {
	c, err := l.signedIn()
	if err != nil {
		return nil, err
	}
	ticket, key, err := c.GetServiceTicket(service)
	if err != nil {
		l.noteRefusal(c, err)
		return nil, fmt.Errorf("get a Kerberos ticket for %s: %w", service, err)
	}
	if key.KeyType == etypeID.RC4_HMAC || key.KeyType == etypeID.DES3_CBC_SHA1_KD { // Their tokens have an older form.
		return nil, fmt.Errorf("the Kerberos ticket for %s has an RC4 or DES key, but dredge needs AES", service)
	}
	wanted := []int{gssapi.ContextFlagMutual, gssapi.ContextFlagReplay, gssapi.ContextFlagSequence, gssapi.ContextFlagInteg, gssapi.ContextFlagConf}
	request, err := spnego.NewKRB5TokenAPREQ(c, ticket, key, wanted, []int{flags.APOptionMutualRequired})
	if err != nil {
		return nil, err
	}
	token, err := request.Marshal()
	// The library keeps the time and the first number only in their encrypted form.
	if err := errors.Join(err, request.APReq.DecryptAuthenticator(key)); err != nil {
		return nil, err
	}
	if token, err = exchange(token); err != nil {
		return nil, err
	}
	ours := request.APReq.Authenticator
	theirs, err := readProof(token, key)
	if err != nil || !theirs.CTime.Equal(ours.CTime) || theirs.Cusec != ours.Cusec {
		return nil, fmt.Errorf("the server has not proved that it is %s", service)
	}
	x := &context{key: key, sent: uint32(ours.SeqNumber), received: uint32(theirs.SequenceNumber)}
	if len(theirs.Subkey.KeyValue) > 0 {
		x.key, x.flags = theirs.Subkey, servicesKey
	}
	return x, nil
}

func readProof(token []byte, key types.EncryptionKey) (proof messages.EncAPRepPart, _ error) {
	var reply spnego.KRB5Token
	if err := reply.Unmarshal(token); err != nil {
		return proof, err
	}
	plain, err := decrypt(reply.APRep.EncPart.Cipher, key, keyusage.AP_REP_ENCPART)
	if err == nil {
		err = proof.Unmarshal(plain)
	}
	return proof, err
}

var errForged = errors.New("a message from the server fails Kerberos's check")

// decrypt checks the length, past which the library would index.
func decrypt(cipher []byte, key types.EncryptionKey, usage uint32) ([]byte, error) {
	kind, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, err
	}
	if len(cipher) <= kind.GetConfounderByteSize()+kind.GetHMACBitLength()/8 {
		return nil, errForged
	}
	return crypto.DecryptMessage(cipher, key, usage)
}

// wrap signs a message, or with seal encrypts it.
func (x *context) wrap(message []byte, seal bool) ([]byte, error) {
	number := uint64(x.sent)
	x.sent++
	if seal {
		header := binary.BigEndian.AppendUint64([]byte{5, 4, x.flags | sealed, 0xFF, 0, 0, 0, 0}, number)
		data, err := crypto.GetEncryptedData(slices.Concat(message, header), x.key, keyusage.GSSAPI_INITIATOR_SEAL, 0)
		return append(header, data.Cipher...), err
	}
	token := gssapi.WrapToken{Flags: x.flags, SndSeqNum: number, Payload: message}
	if err := token.SetCheckSum(x.key, keyusage.GSSAPI_INITIATOR_SEAL); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

// unwrap gives the service's next message, which must be protected as seal says.
func (x *context) unwrap(token []byte, seal bool) ([]byte, error) {
	want := x.flags | fromService
	if seal {
		want |= sealed
	}
	if len(token) <= gssapi.HdrLen || token[2] != want || binary.BigEndian.Uint32(token[12:]) != x.received {
		return nil, errForged
	}
	x.received++
	// The sender may have rotated the body to the right, by a count that is not itself protected.
	header, body := slices.Concat(token[:6], []byte{0, 0}, token[8:gssapi.HdrLen]), token[gssapi.HdrLen:]
	if turn := int(binary.BigEndian.Uint16(token[6:])) % len(body); turn > 0 {
		body = slices.Concat(body[turn:], body[:turn])
	}
	if seal {
		plain, err := decrypt(body, x.key, keyusage.GSSAPI_ACCEPTOR_SEAL)
		size := len(plain) - len(header) - int(binary.BigEndian.Uint16(header[4:]))
		if err != nil || size < 0 || !bytes.HasSuffix(plain, header) {
			return nil, errForged
		}
		return plain[:size], nil
	}
	var parsed gssapi.WrapToken
	if err := parsed.Unmarshal(append(header, body...), true); err != nil {
		return nil, errForged
	}
	if ok, _ := parsed.Verify(x.key, keyusage.GSSAPI_ACCEPTOR_SEAL); !ok { // its error only quotes the checksums
		return nil, errForged
	}
	return parsed.Payload, nil
}
