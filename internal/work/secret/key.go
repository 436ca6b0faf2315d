package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const keySize = 32

// A KeyFile is where the key is kept, outside the database.
type KeyFile interface {
	Path() string
	// Read returns fs.ErrNotExist if there is no file.
	Read() ([]byte, error)
	// Create writes the file durably, and never in place of one that is there.
	Create(text []byte) error
}

// A key seals values with AES-256-GCM.
type key struct {
	id   string // tells a wrong key from a damaged value
	aead cipher.AEAD
}

func newKeyText() []byte {
	random := make([]byte, keySize)
	_, _ = rand.Read(random) // it never fails
	return []byte(base64.StdEncoding.EncodeToString(random) + "\n")
}

func parseKey(text []byte) (*key, error) {
	random, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(random) != keySize {
		return nil, errors.New("it is not 32 bytes in base64")
	}
	derived, err := hkdf.Key(sha256.New, random, nil, "ostler secrets", keySize+8)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:keySize])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &key{hex.EncodeToString(derived[keySize:]), aead}, err
}

// seal binds a value to its name, so that it opens in no other row.
func (k *key) seal(name fleet.SecretName, value []byte) []byte {
	return k.aead.Seal(nil, nil, value, []byte(name.String()))
}

func (k *key) open(name fleet.SecretName, sealed []byte) ([]byte, error) {
	return k.aead.Open(nil, nil, sealed, []byte(name.String()))
}
