package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Seal encrypts a secret for the bearer of a token. The database can then keep
// it for a repeated request, and still holds nothing that opens it.
func Seal(secret, bearer string) ([]byte, error) {
	aead, err := sealer(bearer)
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, []byte(secret), nil), nil
}

// Unseal reverses Seal.
func Unseal(sealed []byte, bearer string) (string, error) {
	aead, err := sealer(bearer)
	if err != nil {
		return "", err
	}
	secret, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return "", fleet.Refuse(fleet.Conflict, "that idempotency key was used with another token").Try("use a new key")
	}
	return string(secret), nil
}

func sealer(bearer string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(bearer), nil, "ostler sealed reply", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
