package writerlock

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/logging"

	"github.com/dredge/dredge/config"
	"github.com/dredge/dredge/internal/fault"
	"github.com/dredge/dredge/internal/lease"
	"github.com/dredge/dredge/lockmgr"
)

// dynamoLock is the lock of AWS's DynamoDB lock client: an item whose version the
// holder keeps changing. It has no time in it. A contender that sees one version
// for the item's whole lease may replace it.
type dynamoLock struct {
	settings config.Lock
	key      string

	mu     sync.Mutex
	client *dynamodb.Client
	seen   string // the version
	since  time.Time
}

type item = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func textOf(v types.AttributeValue) string {
	if s, ok := v.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func (d *dynamoLock) table() *string { return aws.String(cmp.Or(d.settings.DynamoTable, "hudi_locks")) }

func (d *dynamoLock) connect(ctx context.Context) error {
	if d.client != nil {
		return nil
	}
	cfg, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.Nop{}), awsconfig.WithRegion(d.settings.DynamoRegion), awsconfig.WithDefaultRegion("us-east-1"))
	if err != nil {
		return err
	}
	if d.settings.DynamoEndpoint != "" {
		cfg.BaseEndpoint = &d.settings.DynamoEndpoint
	}
	d.client = dynamodb.NewFromConfig(cfg)
	return nil
}

func (d *dynamoLock) take(ctx context.Context, g *lease.Grant) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.connect(ctx); err != nil {
		return "", err
	}
	key := item{"key": text(d.key)}
	found, err := d.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: d.table(), Key: key, ConsistentRead: aws.Bool(true)})
	// Writers create the table. Its absence means that theirs is somewhere else.
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return "", fault.Usagef("DynamoDB has no table %s in %s, so no writer locks there; check hoodie.write.lock.dynamodb.table and .region",
			*d.table(), d.client.Options().Region)
	} else if err != nil {
		return "", err
	}
	holder := cmp.Or(textOf(found.Item["ownerName"]), unknownHolder)
	if held, err := d.held(found.Item); held || err != nil {
		return holder, err
	}

	// Owners never repeat, so naming ours also covers a write whose reply was lost.
	const ours = "ownerName = :owner"
	put := func(ctx context.Context, condition string, values item) error {
		values[":owner"] = text(g.Owner)
		_, err := d.client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: d.table(), ConditionExpression: &condition, ExpressionAttributeValues: values,
			Item: item{
				"key": text(d.key), "ownerName": text(g.Owner), "recordVersionNumber": text(rand.Text()),
				"leaseDuration": text(fmt.Sprint(g.TTL.Milliseconds())),
			},
		})
		return lostOn(err)
	}
	g.Renew = func(ctx context.Context) error { return put(ctx, ours, item{}) }
	g.Free = func(ctx context.Context) error {
		_, err := d.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: d.table(), Key: key, ConditionExpression: aws.String(ours), ExpressionAttributeValues: item{":owner": text(g.Owner)},
		})
		return unlessLost(lostOn(err))
	}
	if len(found.Item) == 0 {
		err = put(ctx, "attribute_not_exists(ownerName) OR "+ours, item{})
	} else {
		err = put(ctx, "recordVersionNumber = :seen OR "+ours, item{":seen": found.Item["recordVersionNumber"]})
	}
	if errors.Is(err, lockmgr.ErrLost) {
		return newcomer, nil
	}
	return "", err
}

func (d *dynamoLock) held(lock item) (bool, error) {
	if len(lock) == 0 || lock["isReleased"] != nil {
		return false, nil
	}
	version := textOf(lock["recordVersionNumber"])
	millis, err := strconv.ParseInt(textOf(lock["leaseDuration"]), 10, 40)
	if err != nil || version == "" {
		return false, fault.Refusef("the item %q in the DynamoDB table %s is not a lock", d.key, *d.table())
	}
	if version != d.seen {
		d.seen, d.since = version, time.Now()
	}
	// The time was taken after the read, and the write that follows names the version.
	return time.Since(d.since) <= time.Duration(millis)*time.Millisecond, nil
}

func lostOn(err error) error {
	if _, failed := errors.AsType[*types.ConditionalCheckFailedException](err); failed {
		return lockmgr.ErrLost
	}
	return err
}
