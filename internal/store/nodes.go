package store

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// An Agent is an enrolled agent.
type Agent struct {
	ID      string
	Name    string
	KeyHash string // of the only key that speaks for it
	Boot    string // its machine's boot, when it last reported
	// Revoked is set while not even that key does.
	Revoked time.Time
}

func agentFields(a *Agent) []any { return []any{&a.ID, &a.Name, keyColumn{a}, &a.Boot} }

// Agents returns every agent.
func Agents(r Reader) ([]Agent, error) {
	return Select(r, agentFields, `SELECT id, name, key_hash, boot FROM agents`)
}

// PutAgent adds or updates an agent.
func (tx *Tx) PutAgent(a Agent) {
	tx.Exec(`INSERT INTO agents (id, name, key_hash, boot) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET key_hash = excluded.key_hash, boot = excluded.boot`, a.ID, a.Name, a.storedKey(), a.Boot)
}

// DeleteAgent removes an agent that has no nodes.
func (tx *Tx) DeleteAgent(id string) { tx.Exec(`DELETE FROM agents WHERE id = $1`, id) }

// Nodes returns every node, with its holds, oldest first.
func Nodes(r Reader) ([]fleet.Node, error) {
	nodes, err := Select(r, func(n *fleet.Node) []any {
		return []any{&n.Name, &n.Agent, &n.ResourceClass, JSON(&n.Inventory), JSON(&n.Facts), Time(&n.Joined), JSON(&n.Enrolment)}
	}, `SELECT name, COALESCE(agent, ''), COALESCE(resource_class, ''), inventory, facts, joined_at, enrolment FROM nodes`)
	if err != nil {
		return nil, err
	}
	type nodeHold struct {
		node string
		fleet.Hold
	}
	holds, err := Select(r, func(h *nodeHold) []any {
		return []any{&h.node, &h.ID, &h.Owner, &h.By, &h.Reason, Time(&h.At), &h.Drain}
	}, `SELECT node, id, owner, placed_by, reason, placed_at, drain FROM holds ORDER BY placed_at, id`)
	byNode := make(map[string][]fleet.Hold)
	for _, h := range holds {
		byNode[h.node] = append(byNode[h.node], h.Hold)
	}
	for i := range nodes {
		nodes[i].Holds = byNode[nodes[i].Name]
	}
	return nodes, err
}

// PutNode adds or updates a node. It leaves the node's holds alone.
func (tx *Tx) PutNode(n fleet.Node) {
	tx.Exec(`INSERT INTO nodes (name, agent, resource_class, facts, joined_at, inventory) VALUES ($1, NULLIF($2, ''), NULLIF($3, ''), $4, $5, $6)
		ON CONFLICT (name) DO UPDATE SET agent = excluded.agent, resource_class = excluded.resource_class, facts = excluded.facts, inventory = excluded.inventory`,
		n.Name, n.Agent, n.ResourceClass, JSON(&n.Facts), n.Joined, JSON(&n.Inventory))
}

// DeleteNode removes a node and its holds.
func (tx *Tx) DeleteNode(name string) { tx.Exec(`DELETE FROM nodes WHERE name = $1`, name) }

// AddHold places a hold on a node.
func (tx *Tx) AddHold(node string, h fleet.Hold) {
	tx.Exec(`INSERT INTO holds (id, node, owner, placed_by, reason, placed_at, drain) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		h.ID, node, h.Owner, h.By, h.Reason, h.At, h.Drain)
}

// DeleteHold lifts a hold.
func (tx *Tx) DeleteHold(id string) { tx.Exec(`DELETE FROM holds WHERE id = $1`, id) }
