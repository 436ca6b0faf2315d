package ironic

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestAllOutlivesACrash(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		r := rig.New(t)
		server := r.Server("", "--db", location)
		s := at(t, r)
		const chassis = `"00000000-0000-4000-8000-0000000000c1"`
		s.want(201, `POST /chassis {"uuid":`+chassis+`}`)
		s.want(201, `POST /nodes {"driver":"fake-hardware","extra":{"a":[1]},"chassis_uuid":`+chassis+`}`)
		s.OK("node", "add", "n1", "--resource-class", "gold")
		s.want(201, `POST /allocations {"resource_class":"gold","name":"met"}`)
		s.want(201, `POST /allocations {"resource_class":"gold","name":"unmet"}`)
		all := func() string {
			return strings.ReplaceAll(s.want(200, "GET /nodes/detail")+s.want(200, "GET /allocations")+s.want(200, "GET /chassis/detail"), s.endpoint, "")
		}
		before := all()
		server.Kill()
		r.Server("", "--db", location)
		if s = at(t, r); all() != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, all())
		}
	})
}
