package couchbase

import (
	"errors"
	"io"
	"net"
	"testing"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10/memd"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
)

func TestErrorClasses(t *testing.T) {
	for cause, definite := range map[error]bool{
		gocb.ErrUnambiguousTimeout: true, gocb.ErrDurabilityImpossible: true, gocb.ErrDurableWriteInProgress: true,
		gocb.ErrDurableWriteReCommitInProgress: true, gocb.ErrDurabilityLevelNotAvailable: true, gocb.ErrTemporaryFailure: true,
		gocb.ErrDocumentLocked: true, gocb.ErrCasMismatch: true,

		gocb.ErrAmbiguousTimeout: false, gocb.ErrTimeout: false, gocb.ErrDurabilityAmbiguous: false, gocb.ErrRequestCanceled: false,
		gocb.ErrInternalServerFailure: false, io.EOF: false,
	} {
		for _, err := range []error{cause, &gocb.KeyValueError{InnerError: cause}, &gocb.TimeoutError{InnerError: cause}} {
			if known, ok := errors.AsType[*faultline.Error](classify(err)); (ok && known.Definite) != definite {
				t.Errorf("%v: want definite to be %v", err, definite)
			}
		}
	}
	if classify(nil) != nil {
		t.Error("no error became one")
	}
}

func TestKeysAreSpread(t *testing.T) {
	// The CRC-32 of these digits is 0xcbf43926.
	if got := vBucketOf("123456789", 1024); got != 0x4bf4%1024 {
		t.Errorf("got vBucket %d", got)
	}
	for _, count := range []int{16, 64, 1024} {
		thirds := map[int]bool{}
		for key := range int64(8) {
			thirds[vBucketOf(documentID(key, count), count)*3/count] = true
		}
		if len(thirds) != 3 {
			t.Errorf("of %d vBuckets, one of three nodes has no key", count)
		}
	}
}

// serveOneNode holds vBucket 7, with one document, for a client that has logged in and chosen the bucket.
func serveOneNode(l net.Listener) {
	for {
		socket, err := l.Accept()
		if err != nil {
			return
		}
		conn, stage := memd.NewConn(socket), 0
		for {
			p, _, err := conn.ReadPacket()
			if err != nil {
				break
			}
			reply := &memd.Packet{Magic: memd.CmdMagicRes, Command: p.Command}
			switch {
			case stage == 0 && p.Command == memd.CmdSASLAuth && string(p.Key)+string(p.Value) == "PLAIN\x00me\x00mine",
				stage == 1 && p.Command == memd.CmdSelectBucket && string(p.Key) == "default":
				stage++
			case stage < 2 || p.Command != memd.CmdGet:
				reply.Status = memd.StatusAuthError
			case p.Vbucket != 7:
				reply.Status = memd.StatusNotMyVBucket
			case string(p.Key) == "there":
				reply.Value = []byte("42")
			case string(p.Key) == "busy":
				reply.Status = memd.StatusTmpFail
			default:
				reply.Status = memd.StatusKeyNotFound
			}
			_ = conn.WritePacket(reply)
		}
		_ = socket.Close()
	}
}

func TestDirectReads(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go serveOneNode(l)
	d := &directReader{addr: l.Addr().String(), user: "me", password: "wrong"}
	defer d.close()
	if _, err := d.get(t.Context(), "there", 7); err == nil {
		t.Error("a wrong password read a document")
	}
	d.password = "mine"
	if _, err := d.get(t.Context(), "busy", 7); err == nil {
		t.Error("a refusal read as a value")
	}
	for id, want := range map[string]history.Value{"there": history.Int(42), "absent": {}} {
		if got, err := d.get(t.Context(), id, 7); got != want || err != nil {
			t.Errorf("%s: %v, %v", id, got, err)
		}
	}
	if _, err := d.get(t.Context(), "there", 8); !errors.Is(err, errNotHere) {
		t.Errorf("another node's key: %v", err)
	}
}
