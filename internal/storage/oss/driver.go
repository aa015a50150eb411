package oss

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss"
	"gocloud.dev/blob/driver"

	"github.com/dredge/dredge/internal/storage"
)

// bucket is the blob driver for reading, listing and deleting.
type bucket struct {
	storage.RestOfDriver
	client *sdk.Client
	name   *string
}

func (b bucket) head(ctx context.Context, key string) (*sdk.HeadObjectResult, error) {
	head, err := b.client.HeadObject(ctx, &sdk.HeadObjectRequest{Bucket: b.name, Key: &key})
	return head, brief(err)
}

func (b bucket) Attributes(ctx context.Context, key string) (*driver.Attributes, error) {
	head, err := b.head(ctx, key)
	if err != nil {
		return nil, err
	}
	return &driver.Attributes{
		Size: head.ContentLength, ModTime: sdk.ToTime(head.LastModified), Metadata: head.Metadata,
		AsFunc: func(i any) bool { return storage.Show(i, *head) },
	}, nil
}

func (b bucket) ListPaged(ctx context.Context, opts *driver.ListOptions) (*driver.ListPage, error) {
	if opts.BeforeList != nil {
		if err := opts.BeforeList(b.As); err != nil {
			return nil, err
		}
	}
	listed, err := b.client.ListObjectsV2(ctx, &sdk.ListObjectsV2Request{
		Bucket: b.name, Prefix: given(opts.Prefix), Delimiter: given(opts.Delimiter), ContinuationToken: given(string(opts.PageToken)),
		MaxKeys: 1000, // The default is 100.
	})
	if err != nil {
		return nil, brief(err)
	}
	page := &driver.ListPage{NextPageToken: []byte(sdk.ToString(listed.NextContinuationToken))}
	for _, folder := range listed.CommonPrefixes {
		page.Objects = append(page.Objects, &driver.ListObject{Key: sdk.ToString(folder.Prefix), IsDir: true})
	}
	for _, o := range listed.Contents {
		page.Objects = append(page.Objects, &driver.ListObject{
			Key: sdk.ToString(o.Key), Size: o.Size, ModTime: sdk.ToTime(o.LastModified),
			MD5: []byte(sdk.ToString(o.ETag)), // It need not be a digest: a Store only tells versions apart by it.
		})
	}
	slices.SortFunc(page.Objects, func(a, b *driver.ListObject) int { return strings.Compare(a.Key, b.Key) })
	return page, nil
}

// given leaves an empty value out of a request.
func given(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}

func (b bucket) NewRangeReader(ctx context.Context, key string, offset, length int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	// By default, OSS answers a range that runs past the end with the whole object, from its first byte.
	request := &sdk.GetObjectRequest{Bucket: b.name, Key: &key, RangeBehavior: new("standard")}
	if length > 0 {
		request.Range = new(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	} else if offset > 0 {
		request.Range = new(fmt.Sprintf("bytes=%d-", offset))
	}
	got, err := b.client.GetObject(ctx, request)
	if err != nil {
		return nil, brief(err)
	}
	size := got.ContentLength
	if _, total, ok := strings.Cut(sdk.ToString(got.ContentRange), "/"); ok {
		size, err = strconv.ParseInt(total, 10, 64)
	} else if offset > 0 {
		err = errors.New("OSS sent the whole object in place of a range")
	} else if got.Headers.Get("Content-Length") == "" { // The SDK then gives 0.
		err = errors.New("the reply from OSS lacks the object's length, which a proxy may have dropped")
	}
	if err != nil {
		return nil, errors.Join(err, got.Body.Close())
	}
	return &reader{got.Body, driver.ReaderAttributes{Size: size, ModTime: sdk.ToTime(got.LastModified)}, sdk.ToString(got.ETag)}, nil
}

type reader struct {
	io.ReadCloser
	attrs driver.ReaderAttributes
	tag   string
}

func (r *reader) Attributes() *driver.ReaderAttributes { return &r.attrs }

func (r *reader) As(i any) bool { return storage.Show(i, r.tag) }

func (b bucket) Delete(ctx context.Context, key string, _ *driver.DeleteOptions) error {
	_, err := b.client.DeleteObject(ctx, &sdk.DeleteObjectRequest{Bucket: b.name, Key: &key})
	return brief(err)
}
