package oss

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"net/http"

	sdk "github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss"
	"gocloud.dev/blob"

	"github.com/dredge/dredge/internal/storage"
)

// upload writes one object: in one request if it fits a part, and otherwise a part at a time. The SDK checks each against OSS's CRC.
type upload struct {
	*cloud
	ctx context.Context
	// object describes the object, for whichever request makes it.
	object sdk.PutObjectRequest
	buffer []byte
	failed error

	record storage.RecordUpload
	// These are set once the upload has gone to parts.
	id        *string
	parts     []sdk.UploadPart
	endRecord func(gone bool)
}

func (c *cloud) NewWriter(ctx context.Context, key string, options *blob.WriterOptions, p storage.Protection) (io.WriteCloser, error) {
	u := &upload{cloud: c, ctx: ctx, object: sdk.PutObjectRequest{
		Bucket: c.name, Key: &key, ContentType: &options.ContentType, Metadata: options.Metadata, Acl: acl(p),
		ServerSideEncryption: given(p.Algorithm), ServerSideDataEncryption: given(p.Cipher), ServerSideEncryptionKeyId: given(p.Key),
	}}
	if options.IfNotExist {
		u.object.ForbidOverwrite = new("true")
		return u, c.CheckCondition()
	}
	return u, nil
}

// RecordWith implements storage.PartWriter.
func (u *upload) RecordWith(record storage.RecordUpload) { u.record = record }

func (u *upload) Write(p []byte) (n int, _ error) {
	for n < len(p) && u.failed == nil {
		if len(u.buffer) == storage.PartSize {
			u.failed = u.sendPart()
			continue
		}
		room := min(storage.PartSize-len(u.buffer), len(p)-n)
		u.buffer, n = append(u.buffer, p[n:n+room]...), n+room
	}
	return n, u.failed
}

// begin records the upload before any part is sent, so no rows are ever in one that a sweep cannot find.
func (u *upload) begin() error {
	o := &u.object
	begun, err := u.client.InitiateMultipartUpload(u.ctx, &sdk.InitiateMultipartUploadRequest{
		Bucket: o.Bucket, Key: o.Key, ContentType: o.ContentType, Metadata: o.Metadata, ForbidOverwrite: o.ForbidOverwrite,
		ServerSideEncryption: o.ServerSideEncryption, ServerSideDataEncryption: o.ServerSideDataEncryption,
		ServerSideEncryptionKeyId: o.ServerSideEncryptionKeyId,
	})
	if err != nil {
		return brief(err)
	}
	u.id = begun.UploadId
	u.endRecord, err = u.record(u.ctx, sdk.ToString(u.id))
	return err
}

func (u *upload) sendPart() error {
	if u.id == nil {
		if err := u.begin(); err != nil {
			return err
		}
	}
	number := int32(len(u.parts) + 1)
	sent, err := u.client.UploadPart(u.ctx, &sdk.UploadPartRequest{
		Bucket: u.name, Key: u.object.Key, UploadId: u.id, PartNumber: number, Body: bytes.NewReader(u.buffer),
	})
	if err != nil {
		return brief(err)
	}
	u.parts, u.buffer = append(u.parts, sdk.UploadPart{PartNumber: number, ETag: sent.ETag}), u.buffer[:0]
	return nil
}

// Close publishes the object, unless a write has failed or the context has ended.
func (u *upload) Close() error {
	err := cmp.Or(u.failed, u.ctx.Err())
	if err == nil {
		err = u.publish()
	}
	gone := err == nil || u.id == nil || u.drop()
	if u.endRecord != nil {
		u.endRecord(gone)
	}
	return err
}

func (u *upload) publish() error {
	if u.id == nil {
		// The CRC comes back when the object exists, too late for a put-if-absent. With a digest, OSS turns a damaged one down.
		digest := md5.Sum(u.buffer)
		u.object.Body, u.object.ContentMD5 = bytes.NewReader(u.buffer), new(base64.StdEncoding.EncodeToString(digest[:]))
		_, err := u.client.PutObject(u.ctx, &u.object)
		return brief(err)
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	// The condition is repeated, since the file may have appeared since the upload began.
	_, err := u.client.CompleteMultipartUpload(u.ctx, &sdk.CompleteMultipartUploadRequest{
		Bucket: u.name, Key: u.object.Key, UploadId: u.id, ForbidOverwrite: u.object.ForbidOverwrite, Acl: u.object.Acl,
		CompleteMultipartUpload: &sdk.CompleteMultipartUpload{Parts: u.parts},
	})
	return brief(err)
}

// drop aborts the upload, even after its context has ended, and reports whether its parts are gone.
func (u *upload) drop() bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), storage.AbortTime)
	defer cancel()
	return u.AbortUpload(ctx, *u.object.Key, *u.id) == nil
}

// AbortUpload implements storage.Aborter.
func (c *cloud) AbortUpload(ctx context.Context, key, id string) error {
	_, err := c.client.AbortMultipartUpload(ctx, &sdk.AbortMultipartUploadRequest{Bucket: c.name, Key: &key, UploadId: &id})
	if err = brief(err); status(err) != http.StatusNotFound {
		return err
	}
	return nil
}
