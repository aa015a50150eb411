package timeline

import (
	"crypto/sha256"
	"fmt"
)

// Print is a few bytes that tell whether a timeline has changed.
type Print [sha256.Size]byte

// Print takes the timeline's print.
func (t *Timeline) Print() Print {
	hash := sha256.New()
	for _, instants := range [][]Instant{t.Instants, t.repeats} {
		for _, i := range instants {
			fmt.Fprintln(hash, i.FileName(), i.ModTime.UnixNano())
		}
	}
	return Print(hash.Sum(nil))
}
