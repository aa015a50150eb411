package hdfs

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/dredge/dredge/internal/base/parallel"
)

// How long a connection may move no byte. A request has the time to try another name node after one that hangs.
const (
	nameNodeSilence = 10 * time.Second
	dataNodeSilence = 30 * time.Second
)

// session is one client of the library, with the sockets that it has opened.
type session struct {
	*hdfs.Client
	options   hdfs.ClientOptions
	rpc       executor
	patient   bool
	nameNodes []string
	// nameNode is the place, among those, of the one that was dialled last.
	nameNode atomic.Int64
	// dataSockets counts those that are open, and breaks the reads from them that have failed.
	dataSockets, breaks atomic.Int64
	// cut closes the sockets, which ends any call that is under way.
	cut     context.CancelFunc
	unwatch func() bool
	expiry  *time.Timer
}

// The library shuns an address for five seconds after it fails, and gives up when it shuns all, as it does in a failover.
// A patient session lists each address so often, and dials it so seldom, that one is always left.
const (
	patientRounds = 8
	patientPause  = time.Second
)

// newSession will try the name nodes in turn, from the one at first, which it moves on from any that hangs.
// A patient one waits for a failover within each call, for a caller that cannot begin again.
func newSession(o options, first *atomic.Int64, patient bool) *session {
	life, cut := context.WithCancel(context.Background())
	s := &session{options: o.ClientOptions, nameNodes: o.Addresses, patient: patient, cut: cut}
	start := int(first.Load()) % len(s.nameNodes)
	s.options.Addresses = slices.Concat(s.nameNodes[start:], s.nameNodes[:start])
	if patient {
		s.options.Addresses = slices.Repeat(s.options.Addresses, patientRounds)
	}
	dialled := map[string]time.Time{} // The library dials one name node at a time.
	s.options.NamenodeDialFunc = func(_ context.Context, _, address string) (net.Conn, error) {
		if patient {
			_ = parallel.Sleep(life, time.Until(dialled[address].Add(patientPause))) // If life ends, the dial fails.
			dialled[address] = time.Now()
		}
		place := int64(slices.Index(s.nameNodes, address))
		s.nameNode.Store(place)
		socket, err := dial(life, address, nameNodeSilence, func() { first.Store(place + 1) })
		if err != nil || o.login == nil {
			return socket, err
		}
		return signIn(socket, o, address)
	}
	s.options.DatanodeDialFunc = func(_ context.Context, _, address string) (net.Conn, error) {
		socket, err := dial(life, address, dataNodeSilence, func() {})
		if err != nil {
			return nil, err
		}
		s.dataSockets.Add(1)
		return dataSocket{socket, s, sync.OnceFunc(func() { s.dataSockets.Add(-1) })}, nil
	}
	return s
}

func (s *session) connect() (err error) {
	if s.Client != nil {
		return nil
	}
	if s.Client, err = hdfs.NewClient(s.options); err != nil {
		return err
	}
	s.rpc, err = executorOf(s.Client)
	return err
}

func (s *session) close() {
	s.unwatch()
	s.cut()
	if s.Client != nil {
		go s.Close() // it waits for any call in the background
	}
}

// socket is a connection that fails if it is silent, and is closed with its session.
type socket struct {
	net.Conn
	silence time.Duration
	// hung is called when a read has waited that long.
	hung    func()
	unwatch func() bool
}

func dial(life context.Context, address string, silence time.Duration, hung func()) (net.Conn, error) {
	// Half of the time leaves a read enough to try another replica.
	c, err := (&net.Dialer{Timeout: silence / 2}).DialContext(life, "tcp", address)
	if err != nil {
		return nil, err
	}
	return socket{c, silence, hung, context.AfterFunc(life, func() { _ = c.Close() })}, nil
}

func (s socket) Read(p []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(s.silence)) // if it is closed, Read says so
	n, err := s.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.hung()
	}
	return n, err
}

func (s socket) Write(p []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(s.silence))
	return s.Conn.Write(p)
}

func (s socket) Close() error {
	s.unwatch()
	return s.Conn.Close()
}

// dataSocket is a connection to a data node.
type dataSocket struct {
	net.Conn
	session *session
	closed  func()
}

// Read never gives io.EOF, which the library would take for the end of the block. It would ask the same data node for the rest, forever.
func (d dataSocket) Read(p []byte) (int, error) {
	n, err := d.Conn.Read(p)
	if err != nil {
		d.session.breaks.Add(1)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (d dataSocket) Close() error {
	d.closed()
	return d.Conn.Close()
}
