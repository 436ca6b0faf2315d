package store

import "time"

// A Reply is the answer to a write that carried an idempotency key.
type Reply struct {
	Request string // a digest, to tell a retry from another request with the same key
	Body    []byte
}

// ReplyByKey returns the reply that a user's key was given.
func ReplyByKey(r Reader, user, keyHash string) (Reply, bool, error) {
	return First(r, func(p *Reply) []any { return []any{&p.Request, &p.Body} },
		`SELECT request, reply FROM replies WHERE user_name = $1 AND key_hash = $2`, user, keyHash)
}

// AddReply stores a reply in the transaction of the write that it answers.
func (tx *Tx) AddReply(user, keyHash string, reply Reply, now time.Time) {
	tx.Exec(`INSERT INTO replies (user_name, key_hash, request, reply, created_at) VALUES ($1, $2, $3, $4, $5)`,
		user, keyHash, reply.Request, reply.Body, now)
}

// DeleteReplies removes up to limit replies that are older than the cutoff, and returns how many.
func (tx *Tx) DeleteReplies(cutoff time.Time, limit int) int {
	return int(tx.Exec(`DELETE FROM replies WHERE (user_name, key_hash) IN
		(SELECT user_name, key_hash FROM replies WHERE created_at < $1 LIMIT $2)`, cutoff, limit))
}
