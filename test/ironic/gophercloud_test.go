package ironic

import (
	"fmt"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/httpbasic"
	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/v1/allocations"
	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/v1/nodes"
)

func TestGophercloud(t *testing.T) {
	s, ctx := start(t, ""), t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := httpbasic.NewBareMetalHTTPBasic(httpbasic.EndpointOpts{IronicEndpoint: s.endpoint + "/v1", IronicUser: "root", IronicUserPassword: s.token})
	check(err)
	c.Microversion = "1.58"
	for i := range 10 {
		check(nodes.Create(ctx, c, nodes.CreateOpts{Name: fmt.Sprint("n", i), Driver: "fake-hardware", ResourceClass: []string{"gold", "tin"}[i%2]}).Err)
	}
	check(nodes.Update(ctx, c, "n1", nodes.UpdateOpts{nodes.UpdateOperation{Op: nodes.ReplaceOp, Path: "/resource_class", Value: "gold"}}).Err)
	pages, err := nodes.List(c, nodes.ListOpts{ResourceClass: "gold", Limit: 2}).AllPages(ctx)
	check(err)
	if gold, err := nodes.ExtractNodes(pages); err != nil || len(gold) != 6 {
		t.Errorf("paged through %d gold nodes, want 6: %v", len(gold), err)
	}
	for _, name := range []string{"n0", "n1"} {
		check(nodes.ChangeProvisionState(ctx, c, name, nodes.ProvisionStateOpts{Target: nodes.TargetManage}).Err)
		check(nodes.ChangeProvisionState(ctx, c, name, nodes.ProvisionStateOpts{Target: nodes.TargetProvide}).Err)
	}
	check(nodes.SetMaintenance(ctx, c, "n0", nodes.MaintenanceOpts{Reason: "fan"}).Err)
	a, err := allocations.Create(ctx, c, allocations.CreateOpts{ResourceClass: "gold"}).Extract()
	check(err)
	if n, err := nodes.Get(ctx, c, "n1").Extract(); err != nil || n.InstanceUUID != a.UUID {
		t.Errorf("the one free node is %+v, want it allocated: %v", n, err)
	}
}
