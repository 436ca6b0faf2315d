package keeper

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"outcomes": [{"run": "a", "archive": "AA==", "evidence": {"containers": [{"name": "main"}]}}], "ended": [{"run": "a", "origin": {}, "status": {}}]}`))
	folder := Folder(f.TempDir())
	f.Fuzz(func(t *testing.T, data []byte) {
		through := func(data []byte) ([]byte, bool) {
			if err := os.WriteFile(folder.path(recordFile), data, 0o600); err != nil {
				t.Fatal(err)
			}
			left, retired, err := folder.Record()
			if retired != (err == nil) {
				t.Fatalf("retired is %v, with the error %v", retired, err)
			}
			text, _ := json.Marshal(record{left.Outcomes, left.Ended})
			return text, retired
		}
		if first, retired := through(data); retired {
			if second, _ := through(first); !bytes.Equal(first, second) {
				t.Errorf("%s is read back as %s", first, second)
			}
		}
	})
}
