package sacct

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A jsonJob is what matters here of one job in the output of sacct --json.
type jsonJob struct {
	JobID jsonNumber `json:"job_id"`
	Array struct {
		JobID  jsonNumber `json:"job_id"`
		TaskID jsonNumber `json:"task_id"`
	} `json:"array"`
	Het struct {
		JobID  jsonNumber `json:"job_id"`
		Offset jsonNumber `json:"job_offset"`
	} `json:"het"`
	Name        string `json:"name"`
	Cluster     string `json:"cluster"`
	Partition   string `json:"partition"`
	User        string `json:"user"`
	Association struct {
		User string `json:"user"`
	} `json:"association"`
	State struct {
		Current jsonState `json:"current"`
	} `json:"state"`
	Time struct {
		Submission jsonNumber `json:"submission"`
		Start      jsonNumber `json:"start"`
		End        jsonNumber `json:"end"`
	} `json:"time"`
	Nodes      string `json:"nodes"`
	FailedNode string `json:"failed_node"`
}

// jsonColumns is the header of the row that jsonJob.cells returns.
const jsonColumns = "JobID|Cluster|Partition|User|State|Submit|Start|End|NodeList|FailedNode|JobName"

// cells returns the job as sacct would print it, so that a job means the same in both formats.
func (j *jsonJob) cells() []string {
	return []string{
		j.id(), j.Cluster, j.Partition, cmp.Or(j.User, j.Association.User), string(j.State.Current),
		string(j.Time.Submission), string(j.Time.Start), string(j.Time.End), j.Nodes, j.FailedNode, j.Name,
	}
}

// id returns what sacct's JobID column has, so that a run that is in files of both formats counts once.
func (j *jsonJob) id() string {
	switch {
	case j.Array.JobID.positive() && j.Array.TaskID != "":
		return fmt.Sprintf("%s_%s", j.Array.JobID, j.Array.TaskID)
	case j.Het.JobID.positive() && j.Het.Offset != "":
		return fmt.Sprintf("%s+%s", j.Het.JobID, j.Het.Offset)
	}
	return string(j.JobID)
}

// A jsonNumber is a whole number in decimal, or empty if it is unset. Slurm 22.05 writes a number or null.
// Later versions write some numbers as an object that also says whether the number is set.
type jsonNumber string

func (n jsonNumber) positive() bool { return n != "" && n != "0" }

func (n *jsonNumber) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		var wrapped struct {
			Set    bool            `json:"set"`
			Number json.RawMessage `json:"number"`
		}
		err := json.Unmarshal(data, &wrapped)
		if err != nil || !wrapped.Set {
			return err
		}
		data = wrapped.Number
	}
	// What is no number, as null and "Infinity" are not, is unset.
	if number, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil && number >= 0 && number < 1<<53 {
		*n = jsonNumber(strconv.FormatInt(int64(number), 10))
	}
	return nil
}

// A jsonState is a job's state, as sacct's State column has it. Up to Slurm 23.02 it is one word.
// Later it is a list of the base state and then any flags, and a flag such as REQUEUED outranks the base.
type jsonState string

func (s *jsonState) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*string)(s))
	}
	var words []string
	err := json.Unmarshal(data, &words)
	for _, word := range slices.Backward(words) {
		if states[word] != 0 {
			*s = jsonState(word)
			break
		}
	}
	return err
}
