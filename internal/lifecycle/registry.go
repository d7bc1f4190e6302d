package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
	"github.com/capq-go/capq/internal/watch"
)

// erased is a Kind as code sees it that cannot name its public type.
type erased interface {
	readView(context.Context, *Handle) (View, error)
	pageViews(ctx context.Context, c *core.Client, parent names.Ref, token string, depth watch.Depth) (lro.Page[View], error)
	awaitChange(context.Context, *Handle, View) error
}

// linked holds the kinds in this program, by package. It is written only while packages are initialised.
var linked = map[string]*Driver{}

// Register completes a kind, and lets a stored record or a resource name lead to it.
func Register[T any](k *Kind[T]) *Kind[T] {
	k.erased = k
	linked[k.Package] = &k.Driver
	return k
}

// Linked returns the driver of a kind, or an error that names the import it lacks.
func Linked(pkg string) (*Driver, error) {
	if d := linked[pkg]; d != nil {
		return d, nil
	}
	return nil, names.Invalid("kind", fmt.Sprintf("this program does not link it; add the import _ %q", "github.com/capq-go/capq/"+pkg))
}

// Find returns the kind that a relative name or link is of, among those that are linked.
func Find(resource string) (*Driver, names.Ref, error) {
	for _, pkg := range slices.Sorted(maps.Keys(linked)) {
		ref, err := linked[pkg].Scheme.Parse(resource)
		if err == nil {
			return linked[pkg], ref, nil
		}
	}
	return nil, names.Ref{}, names.Invalid("resource", fmt.Sprintf("%.300q is not the relative name or link of a request", resource))
}
