package server

import (
	"crypto/tls"
	"io/fs"
	"log/slog"
	"os"
	"sync"
)

// A givenCertificate follows its files, which something else renews.
type givenCertificate struct {
	files [2]string // the certificate and its key
	log   *slog.Logger

	mu   sync.Mutex
	seen [2]fs.FileInfo
	pair *tls.Certificate
}

// load reads the files if either has changed. A pair that does not load leaves the last one in place.
func (g *givenCertificate) load() (loaded bool, err error) {
	changed := g.pair == nil
	for i, file := range g.files {
		now, _ := os.Stat(file) // to load it will say why not
		changed, g.seen[i] = changed || !sameVersion(g.seen[i], now), now
	}
	if !changed {
		return false, nil
	}
	pair, err := tls.LoadX509KeyPair(g.files[0], g.files[1])
	if err == nil {
		g.pair = &pair
	}
	return err == nil, err
}

func sameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}

func (g *givenCertificate) current() *tls.Certificate {
	g.mu.Lock()
	defer g.mu.Unlock()
	if loaded, err := g.load(); err != nil {
		g.log.Warn("the given certificate has changed and cannot be loaded, so the last one is still shown", "error", err)
	} else if loaded {
		g.log.Info("loaded the given certificate again", "expires", g.pair.Leaf.NotAfter)
	}
	return g.pair
}
