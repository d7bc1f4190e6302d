package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// A cluster is a real kube-apiserver and etcd on loopback, with config/ installed.
type cluster struct {
	admin      client.Client
	operator   client.Client // has only the rights in config/rbac.yaml
	kubeconfig string        // is the path of a file with the same rights
}

func startCluster(t *testing.T) *cluster {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" && os.Getenv("CAPQ_REQUIRE_KUBERNETES") == "" {
		t.Skip("KUBEBUILDER_ASSETS does not name a directory with kube-apiserver and etcd")
	}
	ctrl.SetLogger(logr.Discard())
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		CRDDirectoryPaths:        []string{"config/crd.yaml"},
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: 2 * time.Minute,
	}
	// The server would advertise the machine's own address, and takes loopback only if it publishes no endpoints.
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	t.Cleanup(func() { must(t, env.Stop()) })
	must(t, err)

	c := &cluster{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	c.admin, err = client.New(config, client.Options{Scheme: newScheme()})
	must(t, err)
	c.createAll(t, "config/rbac.yaml")

	user, err := env.AddUser(envtest.User{Name: "system:serviceaccount:capq-system:capq-operator"}, config)
	must(t, err)
	c.operator, err = client.New(user.Config(), client.Options{Scheme: newScheme()})
	must(t, err)
	kubeconfig, err := user.KubeConfig()
	must(t, err)
	must(t, os.WriteFile(c.kubeconfig, kubeconfig, 0o600))
	eventually(t, "the operator's rights take effect", func() error {
		_, _, err := c.store().Load(t.Context(), "any")
		return errors.Join(err, c.operator.List(t.Context(), &CapacityClaimList{}))
	})
	return c
}

func (c *cluster) store() configMapStore {
	return configMapStore{kube: c.operator, namespace: "capq-system"}
}

// createAll creates the objects of a YAML file.
func (c *cluster) createAll(t *testing.T, path string) {
	file, err := os.Open(path)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	documents := yaml.NewYAMLToJSONDecoder(file)
	for {
		var object unstructured.Unstructured
		err := documents.Decode(&object)
		if errors.Is(err, io.EOF) {
			return
		}
		must(t, err)
		must(t, c.admin.Create(t.Context(), &object, client.FieldValidation("Strict")))
	}
}

// eventually waits until check returns nil.
func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for {
		err := check()
		if err == nil {
			t.Logf("%s: %.1fs", what, time.Since(start).Seconds())
			return
		}
		if time.Since(start) > 4*time.Minute {
			t.Fatalf("gave up waiting until %s: %v", what, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
