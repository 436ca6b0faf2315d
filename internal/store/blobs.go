package store

import "time"

// NoteBlob records that a user, or with "" an agent, has sent the server a file.
func (tx *Tx) NoteBlob(sum, by string, at time.Time) {
	tx.Exec(`INSERT INTO blobs (sum, sent_by, sent_at) VALUES ($1, $2, $3) ON CONFLICT (sum, sent_by) DO UPDATE SET sent_at = excluded.sent_at`, sum, by, at)
}

// SentBlob reports whether a user has sent a file since a time.
func SentBlob(r Reader, sum, by string, since time.Time) (bool, error) {
	_, found, err := First(r, Column[string], `SELECT sum FROM blobs WHERE sum = $1 AND sent_by = $2 AND sent_at >= $3`, sum, by, since)
	return found, err
}

// BlobsBefore returns the files that nobody has sent since a time.
func BlobsBefore(r Reader, cutoff time.Time) ([]string, error) {
	return Select(r, Column[string], `SELECT sum FROM blobs GROUP BY sum HAVING MAX(sent_at) < $1`, cutoff)
}

// ForgetBlobs records that files have been removed.
func (tx *Tx) ForgetBlobs(sums []string) {
	for _, sum := range sums {
		tx.Exec(`DELETE FROM blobs WHERE sum = $1`, sum)
	}
}
