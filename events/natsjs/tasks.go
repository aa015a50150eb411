package natsjs

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/dredge/dredge/events"
)

const (
	doneSubject = "dredge.done"
	compactors  = "compactors"
)

// Each task has a subject of its own, which holds one message until a worker
// acknowledges it. So a task cannot be queued twice, and unlike with a
// deduplication window, one that has ended can be queued again at once.
var taskStream = jetstream.StreamConfig{
	Name:                 "DREDGE_TASKS",
	Subjects:             []string{"dredge.tasks.*"},
	Retention:            jetstream.WorkQueuePolicy,
	MaxMsgsPerSubject:    1,
	Discard:              jetstream.DiscardNew,
	DiscardNewPerSubject: true,
}

// Submit queues a task, unless it is queued or running already.
func (b *Bus) Submit(ctx context.Context, t events.Task) error {
	return b.publish(ctx, taskStream, t, t.Table, t.Instant, t.Partition, t.FileID, t.Output)
}

// alreadyQueued has to read the text: the server gives every failure to store
// a message the same code.
func alreadyQueued(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && strings.Contains(api.Description, "maximum messages per subject exceeded")
}

// OnTaskDone calls f, one message at a time, for each task that ends from now
// until ctx ends. Every listener hears of every task.
func (b *Bus) OnTaskDone(ctx context.Context, f func(context.Context, events.TaskDone)) error {
	return listen(ctx, b, doneSubject, f)
}

// Depth counts the tasks that wait in the queue, and those that workers have taken.
func (b *Bus) Depth(ctx context.Context) (queued, running int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	queue, err := b.js.Consumer(ctx, taskStream.Name, compactors)
	if err == nil {
		return int(queue.CachedInfo().NumPending), queue.CachedInfo().NumAckPending, nil
	}
	// No worker has started since the stream was made.
	stream, err := b.js.Stream(ctx, taskStream.Name)
	if err != nil {
		return 0, 0, err
	}
	return int(stream.CachedInfo().State.Msgs), 0, nil
}
