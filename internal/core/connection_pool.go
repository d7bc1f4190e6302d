package core

import (
	"context"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	// laneWidth is the most connections that one lane has to one host.
	laneWidth = 64
	// pingAfter is the silence after which an HTTP/2 connection is checked for life.
	pingAfter = 30 * time.Second
)

// A pool is the connections of one client. Long polls have a lane of their own,
// as each may hold a connection for two minutes.
type pool struct {
	calls, longPolls *http.Transport

	open  context.Context
	close context.CancelFunc
}

func newPool() *pool {
	p := &pool{}
	p.open, p.close = context.WithCancel(context.Background())
	p.calls, p.longPolls = p.newLane(), p.newLane()
	return p
}

func (p *pool) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/wait") {
		return p.longPolls.RoundTrip(req)
	}
	return p.calls.RoundTrip(req)
}

// newLane starts from the default transport, as Google's clients do, to keep a program's proxy and TLS settings.
func (p *pool) newLane() *http.Transport {
	lane := &http.Transport{Proxy: http.ProxyFromEnvironment}
	standard, ok := http.DefaultTransport.(*http.Transport)
	if ok {
		lane = standard.Clone()
	}
	lane.MaxConnsPerHost, lane.MaxIdleConnsPerHost, lane.MaxIdleConns = laneWidth, laneWidth, 0
	lane.ForceAttemptHTTP2, lane.HTTP2 = true, &http.HTTP2Config{SendPingTimeout: pingAfter}

	dial := lane.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	// CloseIdleConnections would miss an HTTP/2 connection whose calls were only just cancelled.
	lane.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return pooledConn{conn, context.AfterFunc(p.open, func() { _ = conn.Close() })}, nil
	}
	return lane
}

// A pooledConn is closed with its pool, if not before.
type pooledConn struct {
	net.Conn
	leavePool func() bool
}

func (c pooledConn) Close() error {
	c.leavePool()
	return c.Conn.Close()
}
