package hdfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dredge/dredge/internal/base/kerberos"
)

// These are the states of a message of SASL, in Hadoop's RpcHeader.proto.
const (
	saslSuccess protoreflect.EnumNumber = iota
	saslNegotiate
	saslInitiate
	saslChallenge
	saslResponse
	saslWrap
)

const (
	// saslGreeting has the protocol's name, its version, the class of service, and SASL's number.
	saslGreeting = "hrpc\x09\x00\xdf"
	saslCall     = int32(-33)
	// largestReply is Hadoop's ipc.maximum.response.length.
	largestReply = 128 << 20
)

// kerberized is a connection to a name node that has signed in, under a library that takes it for a plain one. The library's
// own sign-in sends every request in the clear, whatever hadoop.rpc.protection says.
type kerberized struct {
	net.Conn
	layer   *kerberos.Layer
	greeted bool
	in      bytes.Buffer
}

func signIn(socket net.Conn, o options, address string) (net.Conn, error) {
	k := &kerberized{Conn: socket}
	method, err := k.greet()
	if err == nil {
		k.layer, err = o.login.Negotiate(o.principal, address, func(step kerberos.Step, token []byte) ([]byte, error) {
			request, want := fields{"state": saslResponse, "token": token}, saslChallenge
			switch step {
			case kerberos.First:
				request["state"], request["auths"] = saslInitiate, method
			case kerberos.Last:
				want = saslSuccess
			}
			if err := k.send(request); err != nil {
				return nil, err
			}
			return k.receiveToken(want)
		})
	}
	if err == nil && k.layer.Strength() < o.leastProtection {
		err = fmt.Errorf("it offers only %s, and %s asks for %s", protections[k.layer.Strength()], protectionKey, protections[o.leastProtection])
	}
	if err != nil {
		_ = socket.Close() // never used
		return nil, fmt.Errorf("%s: %w", signInFailed, err)
	}
	return k, nil
}

// signInFailed starts an error that the library passes on only as text.
const signInFailed = "sign in to the name node"

// greet gives the name node's own entry for Kerberos, which it wants back.
func (k *kerberized) greet() (protoreflect.Message, error) {
	if _, err := io.WriteString(k.Conn, saslGreeting); err != nil {
		return nil, err
	}
	if err := k.send(fields{"state": saslNegotiate}); err != nil {
		return nil, err
	}
	reply, err := k.receive()
	if err != nil {
		return nil, err
	}
	methods := get(reply, "auths").List()
	for n := range methods.Len() {
		if method := methods.Get(n).Message(); get(method, "method").String() == "KERBEROS" {
			return method, nil
		}
	}
	return nil, errors.New("it does not offer Kerberos, which hadoop.security.authentication asks for")
}

func (k *kerberized) send(values fields) error {
	header := newMessage("hadoop.common.RpcRequestHeaderProto", fields{
		"rpcKind": protoreflect.EnumNumber(2), "rpcOp": protoreflect.EnumNumber(0), "callId": saslCall, "clientId": []byte{},
	})
	packet := bytes.NewBuffer(make([]byte, 4))
	for _, m := range []protoreflect.Message{header, newMessage("hadoop.common.RpcSaslProto", values)} {
		if _, err := protodelim.MarshalTo(packet, m.Interface()); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(packet.Bytes(), uint32(packet.Len()-4))
	_, err := packet.WriteTo(k.Conn)
	return err
}

func (k *kerberized) receive() (protoreflect.Message, error) {
	var size uint32
	if err := binary.Read(k.Conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > largestReply {
		return nil, fmt.Errorf("a reply has %d bytes, which is more than Hadoop allows", size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(k.Conn, data); err != nil {
		return nil, err
	}
	packet, parser := bytes.NewReader(data), protodelim.UnmarshalOptions{MaxSize: int64(size)}
	header, reply := newMessage("hadoop.common.RpcResponseHeaderProto", nil), newMessage("hadoop.common.RpcSaslProto", nil)
	if err := parser.UnmarshalFrom(packet, header.Interface()); err != nil {
		return nil, err
	}
	if get(header, "status").Enum() != 0 {
		return nil, fmt.Errorf("the name node says %.200q", get(header, "errorMsg").String())
	}
	return reply, parser.UnmarshalFrom(packet, reply.Interface())
}

func (k *kerberized) receiveToken(state protoreflect.EnumNumber) ([]byte, error) {
	reply, err := k.receive()
	if err != nil {
		return nil, err
	}
	if got := get(reply, "state").Enum(); got != state {
		return nil, fmt.Errorf("the name node's SASL is in state %d, and not %d", got, state)
	}
	return get(reply, "token").Bytes(), nil
}

// Write drops the library's own greeting, which is its first write.
func (k *kerberized) Write(p []byte) (int, error) {
	if !k.greeted {
		k.greeted = true
		return len(p), nil
	}
	if !k.layer.Protects() {
		return k.Conn.Write(p)
	}
	token, err := k.layer.Wrap(p)
	if err == nil {
		err = k.send(fields{"state": saslWrap, "token": token})
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (k *kerberized) Read(p []byte) (int, error) {
	if !k.layer.Protects() {
		return k.Conn.Read(p)
	}
	for k.in.Len() == 0 {
		message, err := k.receiveToken(saslWrap)
		if err == nil {
			message, err = k.layer.Unwrap(message)
		}
		if err != nil {
			return 0, err
		}
		k.in = *bytes.NewBuffer(message)
	}
	return k.in.Read(p)
}
