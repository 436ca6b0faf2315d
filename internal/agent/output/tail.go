package output

// A Tail keeps the last Size bytes that are written to it.
type Tail struct {
	Size int
	kept []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.Bytes(), p[max(len(p)-t.Size, 0):]...)
	return len(p), nil
}

// Bytes returns what is kept.
func (t *Tail) Bytes() []byte { return t.kept[max(len(t.kept)-t.Size, 0):] }

func (t *Tail) String() string { return string(t.Bytes()) }
