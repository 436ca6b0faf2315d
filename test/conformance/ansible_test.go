package conformance

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAnsibleLogs(t *testing.T) {
	want := make(map[string][][2]string)
	for _, row := range readTSV(t, "ansible/expected.tsv") {
		if row[1] == "-" {
			want[row[0]] = nil
		} else {
			want[row[0]] = append(want[row[0]], [2]string{row[1], row[2]})
		}
	}
	for file, hosts := range want {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			var got [][2]string
			for _, e := range explain(t, "--resource-class", "trial", "--config", "ansible/site.yaml", "ansible/"+file) {
				got = append(got, [2]string{e.Name, e.Message})
			}
			if diff := cmp.Diff(hosts, got); diff != "" {
				t.Errorf("hosts marked down (-want +got):\n%s", diff)
			}
		})
	}
}
