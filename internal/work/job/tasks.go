package job

import "slices"

// Tasks is a set of task numbers, as ascending spans.
type Tasks []Span

// A Span is the tasks from First up to but not including End.
type Span struct {
	First int `json:"first"`
	End   int `json:"end"`
}

// Len returns the number of tasks.
func (t Tasks) Len() int {
	n := 0
	for _, s := range t {
		n += s.End - s.First
	}
	return n
}

// Skip returns the set without its first n tasks.
func (t Tasks) Skip(n int) Tasks {
	for len(t) > 0 && n >= t[0].End-t[0].First {
		n, t = n-(t[0].End-t[0].First), t[1:]
	}
	if n == 0 || len(t) == 0 {
		return t
	}
	return append(Tasks{{t[0].First + n, t[0].End}}, t[1:]...)
}

func (t Tasks) has(task int) bool {
	return slices.ContainsFunc(t, func(s Span) bool { return s.First <= task && task < s.End })
}

// pop takes the first task out of the set, which must have its spans to itself.
func (t *Tasks) pop() int {
	first := &(*t)[0]
	task := first.First
	if first.First++; first.First == first.End {
		*t = (*t)[1:]
	}
	return task
}

// Add returns the set with a task that is above all of its others.
func (t Tasks) Add(task int) Tasks {
	if last := len(t) - 1; last >= 0 && t[last].End == task {
		t[last].End++
		return t
	}
	return append(t, Span{task, task + 1})
}

// Without returns the set less some tasks, which are given in ascending order.
func (t Tasks) Without(tasks []int) Tasks {
	var rest Tasks
	for _, s := range t {
		for task := s.First; task < s.End; task++ {
			for len(tasks) > 0 && tasks[0] < task {
				tasks = tasks[1:]
			}
			if len(tasks) == 0 || tasks[0] != task {
				rest = rest.Add(task)
			}
		}
	}
	return rest
}
