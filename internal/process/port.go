package process

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// A child's port lies below those that systems hand out for port 0 and for outgoing
// connections. Any of a run's thousands of links could otherwise take it while the child starts.
// It also lies above 10080, the highest port that the Fetch standard bars, on which an application could not call itself.
const (
	firstPort = 10100
	portCount = 21900
	portTries = 100
)

// RandomPort is a port for a child to listen on, which may be taken.
func RandomPort() int { return firstPort + rand.IntN(portCount) }

// FreePort is a RandomPort that nobody listens on at present.
func FreePort() (port string, err error) {
	for range portTries {
		port = strconv.Itoa(RandomPort())
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", fmt.Errorf("no free port: %w", err)
}
