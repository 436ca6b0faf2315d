package ironic

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

const (
	versionHeader = "X-OpenStack-Ironic-API-Version"
	maxVersion    = 58 // versions are counted by the N of 1.N
)

// The versions at which behaviour begins. Those of a node's fields are in nodeFields.
const (
	sinceAvailable   = 2
	sinceManage      = 4
	sinceNames       = 5
	sinceFields      = 8
	sinceEnroll      = 11
	sinceTraits      = 37
	sinceDetail      = 43
	sinceAllocations = 52
	sinceRenaming    = 57
	sinceBackfill    = 58
)

func versionName(v int) string { return "1." + strconv.Itoa(v) }

func (c *call) negotiate() error {
	c.header.Set("X-OpenStack-Ironic-API-Minimum-Version", versionName(1))
	c.header.Set("X-OpenStack-Ironic-API-Maximum-Version", versionName(maxVersion))
	var standard string
	if service, version, _ := strings.Cut(c.Header.Get("OpenStack-API-Version"), " "); service == "baremetal" {
		standard = version
	}
	asked := cmp.Or(c.Header.Get(versionHeader), standard, versionName(1))
	if strings.EqualFold(asked, "latest") {
		asked = versionName(maxVersion)
	}
	minor, isOne := strings.CutPrefix(asked, "1.")
	if c.version, _ = strconv.Atoi(minor); !isOne || c.version < 1 || c.version > maxVersion {
		return &fault{http.StatusNotAcceptable, fmt.Sprintf("version %.20q is not served; ask for one in the range [1.1, 1.%d]", asked, maxVersion)}
	}
	c.header.Set(versionHeader, versionName(c.version))
	return nil
}

// needs refuses what came after the caller's version.
func (c *call) needs(version int, what string) error {
	if c.version < version {
		return &fault{http.StatusNotAcceptable, fmt.Sprintf("%s is not in version 1.%d; ask for 1.%d or later", what, c.version, version)}
	}
	return nil
}

// from has a route exist only from a version on, and answer with a status before it.
func from(version, status int, serve func(*call) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		if err := c.needs(version, "this request"); err != nil {
			return nil, &fault{status, err.Error()}
		}
		return serve(c)
	}
}
