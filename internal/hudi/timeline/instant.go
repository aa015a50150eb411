// Package timeline reads and writes a Hudi timeline, in both of its layouts.
// It serves a data table and its metadata table alike.
package timeline

import (
	"cmp"
	"regexp"
	"time"
)

// Action is what an instant does.
type Action string

// The actions of table versions 6 to 9.
const (
	ActionCommit        Action = "commit"
	ActionDeltaCommit   Action = "deltacommit"
	ActionCompaction    Action = "compaction"
	ActionLogCompaction Action = "logcompaction"
	ActionReplace       Action = "replacecommit"
	ActionClustering    Action = "clustering"
	ActionClean         Action = "clean"
	ActionRollback      Action = "rollback"
	ActionSavepoint     Action = "savepoint"
	ActionRestore       Action = "restore"
	ActionIndexing      Action = "indexing"
)

// Completed is the action's name in its completed file.
func (a Action) Completed() Action {
	switch a {
	case ActionCompaction:
		return ActionCommit
	case ActionLogCompaction:
		return ActionDeltaCommit
	case ActionClustering:
		return ActionReplace
	default:
		return a
	}
}

// Writes reports whether the action adds data files and commits them.
func (a Action) Writes() bool {
	c := a.Completed()
	return c == ActionCommit || c == ActionDeltaCommit || c == ActionReplace
}

// State is how far an instant has come.
type State int

// The states, in order.
const (
	Requested State = iota
	Inflight
	Completed
)

func (s State) String() string { return [...]string{"requested", "inflight", "completed"}[s] }

// Instant is one action at one time, in its highest state.
type Instant struct {
	Time string
	// Action is the action as requested: a completed compaction is still a
	// compaction, for as long as one of its pending files remains.
	Action Action
	State  State
	// CompletedAt is set for a completed instant in layout 2.
	CompletedAt string
	// ModTime is that of the file of the highest state.
	ModTime time.Time
}

// Pending reports whether the instant has not completed.
func (i Instant) Pending() bool { return i.State != Completed }

// In is the same instant in another state.
func (i Instant) In(s State) Instant {
	i.State = s
	return i
}

// ActionInstant names an instant in a plan.
type ActionInstant struct {
	Time   string `avro:"timestamp"`
	Action string `avro:"action"`
	State  string `avro:"state"`
}

// Reference names the instant as plans and archives do.
func (i Instant) Reference() ActionInstant {
	action := i.Action
	if !i.Pending() {
		action = action.Completed()
	}
	states := [...]string{Requested: "REQUESTED", Inflight: "INFLIGHT", Completed: "COMPLETED"}
	return ActionInstant{Time: i.Time, Action: string(action), State: states[i.State]}
}

// FileName is the name of the file for the instant's state.
func (i Instant) FileName() string {
	switch {
	case i.State == Requested:
		return i.Time + "." + string(i.Action) + ".requested"
	case i.State == Inflight && i.Action == ActionCommit:
		return i.Time + ".inflight"
	case i.State == Inflight:
		return i.Time + "." + string(i.Action) + ".inflight"
	case i.CompletedAt != "":
		return i.Time + "_" + i.CompletedAt + "." + string(i.Action.Completed())
	default:
		return i.Time + "." + string(i.Action.Completed())
	}
}

var fileNamePattern = regexp.MustCompile(`^(\d+)(?:_(\d+))?` +
	`(?:\.(commit|deltacommit|compaction|logcompaction|replacecommit|clustering|clean|rollback|savepoint|restore|indexing))?` +
	`(?:\.(requested|inflight))?$`)

// ParseFileName gives the instant that a file's name stands for.
func ParseFileName(name string) (Instant, bool) {
	m := fileNamePattern.FindStringSubmatch(name)
	if m == nil {
		return Instant{}, false
	}
	i := Instant{Time: m[1], CompletedAt: m[2], Action: Action(m[3]), State: Completed}
	switch m[4] {
	case "requested":
		i.State = Requested
	case "inflight":
		i.State = Inflight
		if i.Action == "" {
			i.Action = ActionCommit
		}
	}
	return i, i.Action != ""
}

// Completion is when an instant completed, in the timeline's zone. Table version 6
// has only its file's time.
func (i Instant) Completion(zone *time.Location) string {
	return cmp.Or(i.CompletedAt, FormatTime(i.ModTime.In(zone)))
}
