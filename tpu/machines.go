package tpu

import (
	"cmp"
	"context"

	api "google.golang.org/api/tpu/v2alpha1"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

const nodeFields = "name,state,networkEndpoints,schedulingConfig"

func inspect(ctx context.Context, c *core.Client, r names.Ref, members []string, _ bool) (machines []capq.Machine, err error) {
	s, err := connect(c)
	if err != nil {
		return nil, err
	}
	parent := names.TPU.Path(r.Parent())
	nodes, err := lifecycle.Finder[api.Node]{
		Name: func(node *api.Node) string { return names.Last(node.Name) },
		Get: func(ctx context.Context, id string) (*api.Node, error) {
			return s.Nodes.Get(parent + "/nodes/" + id).Fields(nodeFields).Context(ctx).Do()
		},
		Page: func(ctx context.Context, token string) (p lro.Page[*api.Node], err error) {
			list, err := s.Nodes.List(parent).PageSize(pageSize).PageToken(token).Fields("nodes(" + nodeFields + "),nextPageToken").Context(ctx).Do()
			if list == nil {
				return p, cmp.Or(err, lro.ErrGarbled)
			}
			return lro.Page[*api.Node]{Items: list.Nodes, Next: list.NextPageToken}, nil
		},
	}.Find(ctx, c, members)
	for i, node := range nodes {
		if node != nil {
			machines = append(machines, workers(node, r.Zone, i)...)
		}
	}
	return machines, err
}

// workers returns a machine for each endpoint of a node, or one if it has none yet.
func workers(node *api.Node, zone string, slice int) []capq.Machine {
	m := capq.Machine{Name: names.Last(node.Name), Zone: zone, Slice: slice, State: node.State}
	if node.SchedulingConfig != nil {
		m.TerminationTime = lifecycle.Time(node.SchedulingConfig.TerminationTimestamp)
	}
	if len(node.NetworkEndpoints) == 0 {
		return []capq.Machine{m}
	}
	machines := make([]capq.Machine, len(node.NetworkEndpoints))
	for i, endpoint := range node.NetworkEndpoints {
		m.Worker, m.InternalIP, m.ExternalIP = i, endpoint.IpAddress, cmp.Or(endpoint.AccessConfig, &api.AccessConfig{}).ExternalIp
		machines[i] = m
	}
	return machines
}
