package hdfs

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/dredge/dredge/internal/storage"
)

// These stand-ins are for faults that a real cluster cannot be made to show at a chosen moment.

// listen serves each connection until the test ends, and gives the port on loopback.
func listen(t *testing.T, serve func(net.Conn)) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { c.Close() })
			go func() {
				defer c.Close()
				serve(c)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// delimited encodes a message that is given in protobuf's text format, after its length.
func delimited(name, text string) []byte {
	m := newMessage("hadoop."+name, nil).Interface()
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		panic(err)
	}
	var b bytes.Buffer
	_, _ = protodelim.MarshalTo(&b, m) // it has just been parsed
	return b.Bytes()
}

// fakeRPC answers each call with the text of its response, or else with the Java class that follows a "!".
func fakeRPC(t *testing.T, reply func(method string) string) int {
	return listen(t, func(c net.Conn) {
		in := bufio.NewReader(c)
		_, _ = in.Discard(len(saslGreeting)) // if that fails, so does the next read
		for size := uint32(0); binary.Read(in, binary.BigEndian, &size) == nil; {
			packet := bufio.NewReader(io.LimitReader(in, int64(size)))
			call, request := newMessage("hadoop.common.RpcRequestHeaderProto", nil), newMessage("hadoop.common.RequestHeaderProto", nil)
			isCall := protodelim.UnmarshalFrom(packet, call.Interface()) == nil && protodelim.UnmarshalFrom(packet, request.Interface()) == nil
			if _, _ = io.Copy(io.Discard, packet); !isCall {
				continue
			}
			method := get(request, "methodName").String()
			header, text := fmt.Sprint("callId: ", get(call, "callId").Int()), reply(method)
			var out []byte
			if class, throws := strings.CutPrefix(text, "!"); throws {
				out = delimited("common.RpcResponseHeaderProto", fmt.Sprintf("%s status: ERROR exceptionClassName: %q", header, class))
			} else {
				out = append(delimited("common.RpcResponseHeaderProto", header+" status: SUCCESS"),
					delimited("hdfs."+strings.ToUpper(method[:1])+method[1:]+"ResponseProto", text)...)
			}
			_, _ = c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(out))), out...)) // the client may have left
		}
	})
}

// fakeTable is on a name node that has one file, under every name. replies adds to what it answers, or overrides that.
func fakeTable(t *testing.T, size int, replies map[string]string) *storage.Store {
	file := fmt.Sprintf(`fs {fileType: IS_FILE path: "" length: %d permission {perm: 420} owner: "ann" group: "ann"
		modification_time: 1 access_time: 1 blocksize: 1048576 fileId: 7}`, size)
	usual := map[string]string{
		"getFileInfo": file, "create": file, "complete": "result: true", "delete": "result: false",
		"getServerDefaults": "serverDefaults {blockSize: 1048576 bytesPerChecksum: 512 writePacketSize: 65536 replication: 2 fileBufferSize: 1}",
	}
	port := fakeRPC(t, func(method string) string {
		if text, ok := replies[method]; ok {
			return text
		}
		return usual[method]
	})
	useFiles(t)
	table, err := storage.Open(t.Context(), fmt.Sprintf("hdfs://127.0.0.1:%d/t", port))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// oneBlock has a name node say that the file's only block is on the data nodes at these ports.
func oneBlock(size int, open bool, ports ...int) map[string]string {
	var nodes string
	for _, port := range ports {
		nodes += fmt.Sprintf(`locs {id {ipAddr: "127.0.0.1" hostName: "" datanodeUuid: "" xferPort: %d infoPort: 0 ipcPort: %[1]d}}`, port)
	}
	return map[string]string{"getBlockLocations": fmt.Sprintf(`locations {fileLength: %d underConstruction: %t isLastBlockComplete: %t
		blocks {b {poolId: "" blockId: 1 generationStamp: 1 numBytes: %[1]d} offset: 0 corrupt: false %[4]s
		blockToken {identifier: "" password: "" kind: "" service: ""}}}`, size, open, !open, nodes)}
}
