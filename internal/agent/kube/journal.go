package kube

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A record is what the executor knows of a run, from before its pod is made until that is gone. Its JSON is a stored format.
type record struct {
	Run       string        `json:"run"`
	Launch    fleet.Launch  `json:"launch"`
	Origin    *fleet.Origin `json:"origin,omitempty"`
	Namespace string        `json:"namespace"`
	// Asked is when Kubernetes was first asked for the pod, and Made is set once it is known to have existed.
	Asked  time.Time `json:"asked,omitzero"`
	Made   bool      `json:"made,omitempty"`
	Member string    `json:"member,omitempty"`
	// Secret is set while the run may have one in Kubernetes. Launch has no secret's value.
	Secret bool `json:"secret,omitempty"`

	// Verdict is how the run is to end once its pod, whose deletion was decided on at Judged, has gone.
	Verdict *fleet.Outcome `json:"verdict,omitempty"`
	Judged  time.Time      `json:"judged,omitzero"`
	// Kept is set once its files have been taken from the pod.
	Kept    *fleet.Kept    `json:"kept,omitempty"`
	Outcome *fleet.Outcome `json:"outcome,omitempty"`
	// Action is set once the server has the outcome, and says what becomes of a failed pod.
	Action fleet.Action `json:"action,omitempty"`
}

func (r *record) key() string { return keyOf(r.Namespace, podName(r.Run)) }

// A journal is a folder with a file for each record.
type journal string

func journalIn(dir string) journal { return journal(filepath.Join(dir, "runs")) }

// journalID returns a name that lasts as long as the journal does. Without the journal nobody can know which runs have started.
func journalID(dir string) (string, error) {
	path := filepath.Join(string(journalIn(dir)), "id")
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if id, err = []byte(strings.ToLower(rand.Text()[:16])), os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = disk.WriteFile(path, id, 0o600)
		}
	}
	if err != nil {
		return "", fleet.Refuse(fleet.Invalid, "cannot use the agent's folder: %s", err).Try("choose a --dir that this user may write")
	}
	return string(id), nil
}

func (j journal) path(run string) string { return filepath.Join(string(j), run+".json") }

func (j journal) load() (records []record, err error) {
	files, err := os.ReadDir(string(j))
	for _, file := range files {
		run, isRecord := strings.CutSuffix(file.Name(), ".json")
		if !isRecord {
			continue
		}
		var r record
		text, err := os.ReadFile(j.path(run))
		if err == nil {
			err = json.Unmarshal(text, &r)
		}
		if err != nil {
			return nil, fleet.Refuse(fleet.Invalid, "cannot read %s: %s", j.path(run), err).
				Try("give up its runs: remove the folder %s, and in each of the agent's namespaces run: kubectl delete pods,secrets -l %s", j, agentLabel)
		}
		records = append(records, r)
	}
	return records, err
}

func (j journal) save(r *record) error {
	text, _ := json.Marshal(r) // its types cannot fail
	return disk.WriteFile(j.path(r.Run), text, 0o600)
}

func (j journal) remove(run string) error {
	if err := os.Remove(j.path(run)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
