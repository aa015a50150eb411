package storage

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dredge/dredge/internal/base/fault"
)

var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):/`)

// Normalize gives the one spelling of a table's location: an absolute path
// for a local disk, and "scheme://bucket/path" otherwise. Like Hadoop, it
// takes the path literally: "%20" is three characters.
func Normalize(location string) (string, error) {
	if location == "" {
		return "", fault.Usagef("the table's path is empty")
	}
	match := schemePattern.FindStringSubmatch(location)
	if match == nil {
		return filepath.Abs(location)
	}
	scheme := strings.ToLower(match[1])
	host, rest := "", location[len(scheme)+1:]
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		host, rest, _ = strings.Cut(after, "/")
	}
	rest = path.Clean("/" + rest)
	switch scheme {
	case "file":
		if host != "" && host != "localhost" {
			return "", fault.Usagef("%q names the host %q; write file:///path", location, host)
		}
		return rest, nil
	case "hdfs":
		if host == "" {
			return "", fault.Usagef("%q names no cluster; write hdfs://nameservice/path, as in fs.defaultFS", location)
		}
	case "s3a":
		scheme = "s3"
	case "abfss":
		scheme = "abfs"
	case "s3", "gs", "abfs", "oss":
	default:
		return "", fault.Usagef("%q has the unknown scheme %q; use a local path, file:, hdfs:, s3:, gs:, abfss: or oss:", location, scheme)
	}
	if host == "" {
		return "", fault.Usagef("%q names no bucket", location)
	}
	return scheme + "://" + host + strings.TrimSuffix(rest, "/"), nil
}

// IsRemote reports whether a location is across a network.
func IsRemote(location string) bool {
	normal, err := Normalize(location)
	return err == nil && !filepath.IsAbs(normal)
}
