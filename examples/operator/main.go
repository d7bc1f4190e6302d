// Command operator gives Kubernetes a CapacityClaim resource, which queues for
// machines on Google Cloud and holds them until it is deleted. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/capq-go/capq"
)

var (
	project    = flag.String("project", "", "the Google Cloud project, where the machines cost money")
	namespace  = flag.String("namespace", "capq-system", "the namespace that keeps the claims' records")
	maxRecheck = flag.Duration("max-recheck", time.Minute, "the longest time between two looks at a claim")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	// SIGTERM stops this replica and gives up nothing.
	err := run(ctrl.SetupSignalHandler())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if *project == "" {
		return errors.New("-project is required")
	}
	if *maxRecheck <= 0 {
		return errors.New("-max-recheck must be more than zero")
	}
	cloud, err := capq.NewClient(ctx, capq.Config{Project: *project, Logger: slog.Default()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cloud.Close()) }()

	manager, err := newManager(cloud)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

// newManager asks for no leader election, as replicas agree through the records.
func newManager(cloud *capq.Client) (ctrl.Manager, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{Scheme: newScheme(), Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		return nil, err
	}
	// The manager's own client reads from a cache.
	kube, err := client.New(config, client.Options{Scheme: manager.GetScheme()})
	if err != nil {
		return nil, err
	}
	return manager, ctrl.NewControllerManagedBy(manager).
		For(&CapacityClaim{}).
		WithEventFilter(predicate.GenerationChangedPredicate{}). // A new status needs no new pass.
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 10,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, *maxRecheck),
		}).
		Complete(&reconciler{
			kube:       kube,
			cloud:      cloud,
			store:      configMapStore{kube: kube, namespace: *namespace},
			maxRecheck: *maxRecheck,
		})
}
