package hdfs

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/dredge/dredge/internal/storage"
)

const chunk = 512

var block = bytes.Repeat([]byte("01234567"), 4*chunk/8)

// dataNode answers a read of block with the right checksums, and leaves it to send what follows those.
func dataNode(t *testing.T, send func(c net.Conn, data []byte)) int {
	return listen(t, func(c net.Conn) {
		in, request := bufio.NewReader(c), newMessage("hadoop.hdfs.OpReadBlockProto", nil)
		if _, err := in.Discard(3); err != nil || protodelim.UnmarshalFrom(in, request.Interface()) != nil {
			return
		}
		start := get(request, "offset").Uint() / chunk * chunk
		out := delimited("hdfs.BlockOpResponseProto", fmt.Sprintf(
			"status: SUCCESS readOpChecksumInfo {checksum {type: CHECKSUM_CRC32 bytesPerChecksum: %d} chunkOffset: %d}", chunk, start))
		out = append(out, packetHeader(len(block[start:]))...)
		for part := range slices.Chunk(block[start:], chunk) {
			out = binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(part))
		}
		_, _ = c.Write(out) // the client may have left
		send(c, slices.Concat(block[start:], packetHeader(0)))
	})
}

// packetHeader has only what the library looks at. An empty packet is the last.
func packetHeader(size int) []byte {
	text := fmt.Sprintf("offsetInBlock: 0 seqno: 0 lastPacketInBlock: %t dataLen: %d", size == 0, size)
	return append(make([]byte, 5), delimited("hdfs.PacketHeaderProto", text)...)
}

// behind gives a table whose file is first on a faulty data node, and then on a sound one.
func behind(t *testing.T, faulty func(c net.Conn, data []byte)) *storage.Store {
	sound := func(c net.Conn, data []byte) { _, _ = c.Write(data) }
	return fakeTable(t, len(block), oneBlock(len(block), false, dataNode(t, faulty), dataNode(t, sound)))
}

func wantBlock(t *testing.T, table *storage.Store) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	if got, err := table.Read(ctx, "f"); err != nil || !bytes.Equal(got, block) {
		t.Errorf("read %d bytes that start with %.8q, %v", len(got), got, err)
	}
}

// A data node does this when its disk fails to give the block.
func TestADataNodeThatHangsUpIsLeftForAnother(t *testing.T) {
	wantBlock(t, behind(t, func(net.Conn, []byte) {}))
}

func TestBytesWhoseChecksumWasNeverCheckedAreNotTaken(t *testing.T) {
	wantBlock(t, behind(t, func(c net.Conn, data []byte) {
		data[0]++
		_, _ = c.Write(data[:chunk])
	}))
}

func TestTheSocketOfADamagedReplicaIsClosed(t *testing.T) {
	closed := make(chan struct{})
	wantBlock(t, behind(t, func(c net.Conn, data []byte) {
		data[0]++
		_, _ = c.Write(data)
		_, _ = io.Copy(io.Discard, c)
		close(closed)
	}))
	select {
	case <-closed:
	case <-time.After(keepIdle / 2):
		t.Error("it stays open for as long as its session is in use")
	}
}

// A writer gets its first block from the name node before any data node hears of it, and may die in between.
func TestALogWhoseFirstBlockIsOnNoDataNodeYetIsEmpty(t *testing.T) {
	port := fakeRPC(t, func(string) string { return "!org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException" })
	for _, size := range []int{0, 1} { // With a size, the replicas are lost.
		e, err := fakeTable(t, size, oneBlock(size, true, port)).Stat(t.Context(), ".file_001.log.1_0-1-1")
		if (err == nil) != (size == 0) || e.Size != 0 {
			t.Errorf("where the name node knows of %d bytes, Stat gives %d, %v", size, e.Size, err)
		}
	}
}
