package agent

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// enrol exchanges the join token for a certificate, unless the agent has one that is still good.
func (id *identity) enrol(ctx context.Context) error {
	switch {
	case id.Certificate == "":
	case time.Now().Before(id.pair.Leaf.NotAfter):
		return nil
	case id.join == "":
		return fleet.Refuse(fleet.Forbidden, "the certificate of node %s expired while it was away", id.Name).Try("start it once with --join and a new join token")
	}
	hadKey := id.Key != ""
	key, err := id.publicKey()
	if err != nil {
		return fleet.Refuse(fleet.Invalid, "cannot keep the agent's key: %s", err).Try("choose a --dir that this user may write")
	}
	var failures []error
	strangers := 0
	for _, address := range id.Addresses {
		c := client.NewDirect("https://"+address, id.join, link.Pinned(id.CA))
		enrolled, err := c.Enrol(ctx, api.Enrolment{Name: id.Name, PublicKey: key})
		c.Close()
		var refusal *api.Error
		switch {
		case err == nil:
			id.prefer(address)
			return id.setCertificate(enrolled.Certificate)
		case errors.As(err, &refusal) && refusal.Status == http.StatusForbidden && hadKey: // it has been revoked
			id.Key, id.Certificate = "", ""
			return id.enrol(ctx)
		case errors.As(err, &refusal) && refusal.Status < http.StatusInternalServerError:
			return fleet.Refuse(fleet.Code(refusal.Code), "cannot join: %s", refusal.Message).Try("%s", refusal.Remedy)
		case errors.Is(err, link.ErrWrongSite):
			strangers++
		}
		failures = append(failures, err)
	}
	if strangers == len(id.Addresses) {
		return fleet.Refuse(fleet.Forbidden, "the server at %s is not the one that made the join token: %s", id.Addresses[0], link.ErrWrongSite).
			Try("make a token on that server, or name the right one with --server")
	}
	return errors.Join(failures...)
}

// publicKey returns the agent's public key. A new key is on disk before the
// server hears of it, so an agent that crashes while joining can claim its name again.
func (id *identity) publicKey() ([]byte, error) {
	if id.Key == "" {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalECPrivateKey(key)
		if err != nil {
			return nil, err
		}
		id.Key = string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
		if err := id.save(); err != nil {
			return nil, err
		}
	}
	block, _ := pem.Decode([]byte(id.Key))
	if block == nil {
		return nil, fmt.Errorf("the one in %s is damaged", id.path)
	}
	key, err := x509.ParseECPrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKIXPublicKey(key.Public())
}

// revoked deals with a certificate that the server no longer accepts. An agent
// that was started with a join token, and has not been connected since, joins anew.
func (id *identity) revoked(cause error) error {
	if id.join == "" {
		return fleet.Refuse(fleet.Forbidden, "node %s has been removed from the site, or revoked", id.Name).Try("to bring it back, start the agent with --join and a new join token")
	}
	id.Certificate = ""
	return cause
}
