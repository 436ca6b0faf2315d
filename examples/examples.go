// Package examples holds the examples that come with the program.
package examples

import (
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A folder with a go.mod would be left out, here and from the module that go install fetches.
//
//go:embed *.yaml ci client lab redis
var embedded embed.FS

// An Example is one file, or a folder of them.
type Example struct {
	Name    string
	Alias   string
	Summary string
	// Try has the commands that run it, from the folder that it has been written to.
	Try []string
}

// All returns the examples, the simplest first.
func All() []Example {
	return []Example{
		{"bad-disk", "black-hole", "A node that fails everything is taken out, and no task is lost", []string{"ostler up --nodes 4 --wait bad-disk.yaml"}},
		{"failures", "", "Failures of several kinds, summed up with their hints", []string{"ostler up --nodes 4 --wait failures.yaml"}},
		{"checksum", "", "An array job, with a task for each piece of data", []string{"ostler up --wait checksum.yaml"}},
		{"retry", "", "A retry policy, and a job that it rescues", []string{"ostler up --wait retry.yaml"}},
		{"site", "", "The settings and categories of a small GPU cluster", []string{"ostler config check site.yaml"}},
		{"ci", "", "A test suite in shards, with files sent and fetched; needs Go", []string{"ostler up --nodes 3 --wait job.yaml"}},
		{"redis", "", "A service of a primary and two replicas; needs Redis", []string{"ostler up --nodes 3 service.yaml"}},
		{"lab", "", "Whole nodes, reimaged and checked by a playbook; needs Ansible", []string{"ostler up --nodes 1 --config site.yaml --wait nodes.yaml job.yaml"}},
		{"client", "", "A Go program that submits a job to a running site", []string{"go mod init example.com/hello", "go mod tidy", "go run ."}},
	}
}

// Find returns the example of that name, which may also be written as its path in the repository.
func Find(name string) (Example, bool) {
	name, all := strings.TrimSuffix(path.Base(name), ".yaml"), All()
	i := slices.IndexFunc(all, func(e Example) bool { return name == e.Name || name == e.Alias && name != "" })
	if i < 0 {
		return Example{}, false
	}
	return all[i], true
}

// A File is one of an example's.
type File struct {
	Path string `json:"path"` // within the example's folder
	Text string `json:"text"`
}

// Mode makes a script executable, since an embedded file has lost its own mode.
func (f File) Mode() fs.FileMode {
	if strings.HasPrefix(f.Text, "#!") {
		return 0o755
	}
	return 0o644
}

// IsFolder reports whether the example is more than a file that can be printed.
func (e Example) IsFolder() bool {
	_, err := fs.Stat(embedded, e.Name)
	return err == nil
}

// Files returns the example's files.
func (e Example) Files() (files []File, err error) {
	root := e.Name
	if !e.IsFolder() {
		root += ".yaml"
	}
	err = fs.WalkDir(embedded, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := embedded.ReadFile(name)
		files = append(files, File{strings.TrimPrefix(name, e.Name+"/"), string(text)})
		return err
	})
	return files, err
}
