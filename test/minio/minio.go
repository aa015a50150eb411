// Package minio runs a real S3 server for the length of a test.
package minio

import (
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/dredge/dredge/test/cli"
	"github.com/dredge/dredge/test/spark"
)

// The server's only keys.
const (
	Key    = "testkey"
	Secret = "testsecret"
)

// Server is a running MinIO.
type Server struct {
	// Endpoint is its URL, on loopback.
	Endpoint string
	Client   *s3.Client
}

// Start starts a server with no bucket.
func Start(t testing.TB) *Server {
	t.Helper()
	address, home := cli.FreeAddress(t), t.TempDir()
	cmd := exec.Command(spark.Tool(t, "minio/bin/minio")[0], "server", "--quiet", "--address", address, t.TempDir())
	cmd.Env = []string{"HOME=" + home, "MINIO_ROOT_USER=" + Key, "MINIO_ROOT_PASSWORD=" + Secret, "MINIO_BROWSER=off", "MINIO_UPDATE=off"}
	s := &Server{Endpoint: "http://" + address}
	s.Client = s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &s.Endpoint, UsePathStyle: true, Credentials: credentials.NewStaticCredentialsProvider(Key, Secret, ""),
	})
	cli.Background(t, cmd, 0).Await(t, "MinIO to answer", func() bool {
		response, err := http.Get(s.Endpoint + "/minio/health/cluster")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return s
}

// MakeBucket creates a bucket.
func (s *Server) MakeBucket(t testing.TB, name string) {
	t.Helper()
	if _, err := s.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name}); err != nil {
		t.Fatal(err)
	}
}

// Env gives the variables, as name=value, that point the AWS SDK at this server alone.
func (s *Server) Env() []string { return Env(s.Endpoint) }

// Env gives the same for any S3 server on loopback.
func Env(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + Key, "AWS_SECRET_ACCESS_KEY=" + Secret, "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}
