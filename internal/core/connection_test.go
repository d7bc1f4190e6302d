package core

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"google.golang.org/api/option"
)

// serveTLS starts an HTTP/2 server that this process trusts, and connects to it.
// The trusted roots are read only once, but every test server has the same certificate.
func serveTLS(t *testing.T, server *httptest.Server, opts ...option.ClientOption) Connection {
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := filepath.Join(t.TempDir(), "roots.pem")
	err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", roots)
	return connect(t, server, opts...)
}

func connect(t *testing.T, server *httptest.Server, opts ...option.ClientOption) Connection {
	t.Setenv("CAPQ_EMULATOR_HOST", "")
	c, err := Connect(t.Context(), append(opts, option.WithEndpoint(server.URL), option.WithoutAuthentication()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.CloseIdle)
	return c
}

func (c *Connection) send(ctx context.Context, method, path string) (status int, err error) {
	req, err := http.NewRequestWithContext(ctx, method, c.ComputeRoot+path, nil)
	if err != nil {
		return 0, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func TestAClientCertificateIsShown(t *testing.T) {
	t.Setenv("GOOGLE_API_USE_CLIENT_CERTIFICATE", "true")
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	c := serveTLS(t, server, option.WithClientCertSource(func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &server.TLS.Certificates[0], nil
	}))
	_, err := c.send(t.Context(), "GET", "/")
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnHTTP2ConnectionIsClosedJustAfterItsCallIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			t.Errorf("the call used %s", r.Proto)
		}
		cancel()
		<-r.Context().Done()
	}))
	closed := make(chan struct{})
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(closed)
		}
	}
	c := serveTLS(t, server)
	_, err := c.send(ctx, "GET", "/")
	if ctx.Err() == nil {
		t.Fatal(err)
	}
	c.CloseIdle()
	<-closed
}

func TestLongPollsLeaveRoomForOtherCalls(t *testing.T) {
	const polls = 3 * laneWidth
	held := make(chan struct{}, polls)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == "POST" {
			held <- struct{}{}
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	c := connect(t, server)
	ctx, cancel := context.WithCancel(t.Context())
	var polling sync.WaitGroup
	for range polls {
		polling.Go(func() { _, _ = c.send(ctx, "POST", "/operations/op/wait") })
	}
	for range laneWidth {
		<-held
	}
	_, err := c.send(ctx, "GET", "/")
	if err != nil || len(held) > 0 {
		t.Errorf("got %v, with %d polls past the limit", err, len(held))
	}
	cancel()
	polling.Wait()
}

func TestARedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	t.Cleanup(server.Close)
	c := connect(t, server)
	status, err := c.send(t.Context(), "GET", "/")
	if status != http.StatusFound {
		t.Errorf("got %d, %v", status, err)
	}
}
