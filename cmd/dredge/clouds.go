package main

// These SDKs are slow to compile and link, so only the program imports them.
import (
	_ "github.com/dredge/dredge/internal/storage/azure" // serves abfs: and abfss:
	_ "github.com/dredge/dredge/internal/storage/gcs"   // serves gs:
)
