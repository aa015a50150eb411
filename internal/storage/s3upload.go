package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

// abortTime is how long a failed upload may take to clean up.
const abortTime = 10 * time.Second

// NewWriter replaces gocloud's uploader, which buffers 16 MiB before its first
// part, and aborts a cancelled upload with the cancelled context.
func (c s3Cloud) NewWriter(ctx context.Context, key string, options *blob.WriterOptions) (io.WriteCloser, error) {
	u := &s3Upload{Client: c.client}
	options.BeforeWrite = func(as func(any) bool) error {
		var uploader *transfermanager.Client
		if !as(&uploader) {
			return errors.New("gocloud's S3 driver does not show its uploader")
		}
		*uploader = *transfermanager.New(u, func(o *transfermanager.Options) {
			o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = PartSize, PartSize, 1
			o.FailTimeout = abortTime
			o.RequestChecksumCalculation = c.client.Options().RequestChecksumCalculation
		})
		return nil
	}
	var err error
	u.WriteCloser, err = c.bucket.NewWriter(ctx, key, options)
	return u, err
}

// s3Upload is the writer of one file, and the client that its uploader calls.
type s3Upload struct {
	io.WriteCloser
	*s3.Client
	incomplete error
}

func (u *s3Upload) Close() error {
	err := u.WriteCloser.Close() // waits for the uploader
	return cmp.Or(u.incomplete, err)
}

// CreateMultipartUpload outlasts a cancellation to hear the ID that an abort needs.
func (u *s3Upload) CreateMultipartUpload(ctx context.Context, in *s3.CreateMultipartUploadInput, options ...func(*s3.Options)) (*s3.CreateMultipartUploadOutput, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(abortTime, cancel) })()
	return u.Client.CreateMultipartUpload(longer, in, options...)
}

// CompleteMultipartUpload keeps its error for Close. The uploader would print it
// to the standard logger, though a lost put-if-absent is routine.
func (u *s3Upload) CompleteMultipartUpload(ctx context.Context, in *s3.CompleteMultipartUploadInput, options ...func(*s3.Options)) (*s3.CompleteMultipartUploadOutput, error) {
	if _, u.incomplete = u.Client.CompleteMultipartUpload(ctx, in, options...); u.incomplete != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTime)
		defer cancel()
		// If this fails too, the parts are left to the bucket's lifecycle rule.
		_, _ = u.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: in.Bucket, Key: in.Key, UploadId: in.UploadId})
	}
	return &s3.CompleteMultipartUploadOutput{}, nil
}
