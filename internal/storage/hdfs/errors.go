package hdfs

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/dredge/dredge/internal/base/fault"
)

// answer is a name node's word that asking again at once would not change. The store takes only one with
// a status for a missing file or a lost race.
type answer struct {
	status int
	text   string
}

func (a answer) Error() string { return a.text }

var (
	errMissing = answer{http.StatusNotFound, "there is no such file"}
	errExists  = answer{http.StatusPreconditionFailed, "the file exists"}
	errShort   = answer{http.StatusRequestedRangeNotSatisfiable, "the file ends before that offset"}
)

// passingExceptions come from a name node that is starting, taking over or overloaded.
var passingExceptions = []string{"StandbyException", "ObserverRetryOnActiveException", "RetriableException", "SafeModeException",
	"NotReplicatedYetException", "RpcServerException"}

type javaError interface {
	error
	hdfs.Error
}

// exception gives the Java class behind an error, without its package.
func exception(err error) string {
	if remote, ok := errors.AsType[javaError](err); ok {
		return remote.Exception()[strings.LastIndex(remote.Exception(), ".")+1:]
	}
	return ""
}

// plain rewrites an error of the library so that it matches none of io's and fs's. Those could be about a draft or
// a socket, and would pass for the table's file missing or at its end.
func plain(err error) error {
	if err == nil || isAnswer(err) {
		return err
	}
	if remote, ok := errors.AsType[javaError](err); ok {
		reason, _, _ := strings.Cut(remote.Message(), "\n")
		text := "HDFS answered " + exception(err) + ": " + reason
		if slices.Contains(passingExceptions, exception(err)) {
			return errors.New(text)
		}
		return answer{text: text}
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrPermission) {
		return answer{text: "HDFS denied the permission to " + path.Op + " " + path.Path}
	}
	return errors.New(err.Error())
}

// explain adds to a passing fault where it was met, and what to check.
func (s *session) explain(err error) error {
	remedy := "Check the name nodes and the data nodes, and that HADOOP_CONF_DIR has the cluster's files"
	switch text := err.Error(); {
	case strings.Contains(text, signInFailed):
		remedy = "Check dfs.namenode.kerberos.principal, " + protectionKey + ", the KDC and this machine's clock"
	// A name node's refusal has no call's number, so the library drops its words. It may also hang up before the call is sent.
	case text == "unexpected sequence number", strings.HasSuffix(text, "broken pipe"), strings.HasSuffix(text, "connection reset by peer"):
		err = fmt.Errorf("the connection was turned down or dropped (%w)", err)
		remedy = "Check the cluster, that hadoop.security.authentication is as it has it, and that its hadoop-policy.xml lets this user in"
	}
	return fault.WithRemedy(fmt.Errorf("HDFS at %s: %w", strings.Join(s.nameNodes, ", "), err), "%s", remedy)
}

func isAnswer(err error) bool {
	_, ok := errors.AsType[answer](err)
	return ok || fault.Permanent(err)
}

// checkReadable refuses a file whose blocks do not hold its bytes as they are.
func checkReadable(file *hdfs.FileStatus) error {
	switch {
	case file.EcPolicy != nil:
		return fault.WithRemedy(fault.Refusef("HDFS keeps files here with erasure coding, which dredge can neither read nor write"),
			"Leave this table to Hudi, or move it to a replicated folder")
	case file.FileEncryptionInfo != nil:
		return fault.WithRemedy(fault.Refusef("this is an encryption zone of HDFS, which dredge can neither read nor write"),
			"Leave this table to Hudi")
	}
	return nil
}
