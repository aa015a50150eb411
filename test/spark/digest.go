package spark

import (
	"fmt"
	"testing"
)

// DigestQuery gives a query that counts the rows of a view, and sums a hash of every
// column but the file name. The view must have no map.
func (s *Session) DigestQuery(t testing.TB, view View) string {
	t.Helper()
	columns := ""
	for _, column := range s.Query(t, "describe "+view.Name, view) {
		if name := column["col_name"]; name != "_hoodie_file_name" {
			// xxhash64 passes over a null, whichever column it is in.
			columns += fmt.Sprintf(", %s, isnull(%[1]s)", name)
		}
	}
	return "select count(*) count, sum(cast(xxhash64(0" + columns + ") as decimal(38, 0))) hash from " + view.Name
}
