package hdfs

import "testing"

// A router answers so if it loses the name node's reply.
func TestARenameThatTookEffectIsNoLostRaceWhateverTheAnswer(t *testing.T) {
	if err := fakeTable(t, 0, map[string]string{"rename2": "!java.io.EOFException"}).Create(t.Context(), "claim", nil); err != nil {
		t.Errorf("the file has the draft's id, but Create gives %v", err)
	}
}
