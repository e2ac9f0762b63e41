package lock

import "github.com/redis/go-redis/v9"

// Client returns a new go-redis client of the right kind for the topology: a
// failover client, a cluster client, or a plain client of the first node.
func (env Env) Client() redis.UniversalClient {
	switch {
	case env.Sentinel != nil:
		options := *env.Sentinel
		return redis.NewFailoverClient(&options)
	case env.Cluster != nil:
		options := *env.Cluster
		return redis.NewClusterClient(&options)
	}
	return env.Nodes[0].Client()
}

// Clients returns a new client of each node. A Sentinel or a Cluster is one node.
func (env Env) Clients() []redis.UniversalClient {
	if env.Sentinel != nil || env.Cluster != nil {
		return []redis.UniversalClient{env.Client()}
	}
	clients := make([]redis.UniversalClient, len(env.Nodes))
	for i, node := range env.Nodes {
		clients[i] = node.Client()
	}
	return clients
}
