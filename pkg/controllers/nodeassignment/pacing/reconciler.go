// Package pacing gives out the slots of maxContainerdRestarts, as pkg/rollout decides.
package pacing

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/loop"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/rollout"
)

// batchDelay is how long a pool's changes are collected, since a pass reads the whole pool while any node waits.
const batchDelay = 200 * time.Millisecond

// concurrentGrants keeps up with the lifecycle controller. If a slot is given before its Node is claimed,
// one patch of the Node announces both.
const concurrentGrants = 16

// Assignments is the part of the loopback client that pacing uses.
type Assignments interface {
	List(ctx context.Context, options metav1.ListOptions) (*v1alpha1.NodeAssignmentList, error)
	Update(ctx context.Context, assignment *v1alpha1.NodeAssignment, options metav1.UpdateOptions) (*v1alpha1.NodeAssignment, error)
}

// Reconciler paces the first installs and cleanups of one profile at a time.
type Reconciler struct {
	Assignments Assignments
	// CleanupDelay is how long a cleanup stays in Draining after an edit of nodePool.
	CleanupDelay time.Duration
	// ConcurrentGrants is how many slots may be written at once, where the limit is the whole pool.
	ConcurrentGrants int
}

// Add runs the reconciler while the manager leads.
func Add(mgr manager.Manager, index *fleet.Index, assignments Assignments, cleanupDelay time.Duration) error {
	r := Reconciler{Assignments: assignments, CleanupDelay: cleanupDelay, ConcurrentGrants: concurrentGrants}
	paced := index.Follow(rollout.ClassifyPaced)
	return loop.Loop[string]{
		Name: "pacing", Workers: 2,
		Sources: []source.TypedSource[string]{loop.On(index.OnPoolChange, batchDelay)},
		Reconcile: func(ctx context.Context, name string) (reconcile.Result, error) {
			if groups, exists := paced.Pool(name); !exists || groups.Len(rollout.Paced) == 0 {
				return reconcile.Result{}, nil
			}
			pool, exists := index.Pool(name)
			if !exists {
				return reconcile.Result{}, nil
			}
			return r.Reconcile(ctx, pool, time.Now())
		},
	}.AddTo(mgr)
}

// Reconcile checks the cached pool for work, then re-reads its assignments before it grants a slot. The
// cache may lack the last grants, this leader's or another's, and no precondition would show that.
func (r Reconciler) Reconcile(ctx context.Context, pool fleet.Pool, now time.Time) (reconcile.Result, error) {
	pacing := rollout.Pace(pool, r.CleanupDelay, now)
	if len(pacing.Grants) > 0 && !pacing.Unlimited {
		live, err := r.refresh(ctx, pool)
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("reading the assignments again: %w", err)
		}
		pacing = rollout.Pace(live, r.CleanupDelay, now)
	}
	grant := r.writeInOrder
	if pacing.Unlimited && r.ConcurrentGrants > 1 {
		grant = r.writeConcurrently
	}
	err := grant(ctx, pacing.Grants)
	if err == nil {
		err = r.writeInOrder(ctx, pacing.Others)
	}
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return loop.At(pacing.Next), nil
}

// writeInOrder ends at the first conflict. So of two leaders that work through one queue, only one goes on.
func (r Reconciler) writeInOrder(ctx context.Context, assignments []*v1alpha1.NodeAssignment) error {
	for _, assignment := range assignments {
		if _, err := r.Assignments.Update(ctx, assignment, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("setting the restart slot of node %q to %s: %w", assignment.Spec.NodeName, assignment.Spec.RestartSlot, err)
		}
	}
	return nil
}

// writeConcurrently is for grants that keep the limit in any order. It deals the queue out like cards, so
// the writers all begin at its head, where the claims begin too.
func (r Reconciler) writeConcurrently(ctx context.Context, assignments []*v1alpha1.NodeAssignment) error {
	parts := make([][]*v1alpha1.NodeAssignment, r.ConcurrentGrants)
	for i, assignment := range assignments {
		parts[i%len(parts)] = append(parts[i%len(parts)], assignment)
	}
	var writers errgroup.Group
	for _, part := range parts {
		writers.Go(func() error { return r.writeInOrder(ctx, part) })
	}
	return writers.Wait()
}

// refresh replaces the cached assignments that may hold a slot with the stored ones. It leaves out those
// that wait or are ready, which are most of a pool: a write to one that has changed fails anyway.
func (r Reconciler) refresh(ctx context.Context, pool fleet.Pool) (fleet.Pool, error) {
	selector := fields.AndSelectors(
		fields.OneTermEqualSelector("spec.profileName", pool.Profile.Name),
		fields.OneTermNotEqualSelector("spec.restartSlot", string(v1alpha1.SlotWaiting)),
		fields.OneTermNotEqualSelector("status.phase", string(v1alpha1.AssignmentReady)),
		fields.OneTermNotEqualSelector("status.phase", string(v1alpha1.AssignmentDetached)),
	)
	list, err := r.Assignments.List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return pool, err
	}
	position := map[string]int{}
	for i, member := range pool.Members {
		if member.Assignment != nil {
			position[member.Assignment.Name] = i
		}
	}
	pool.Members = slices.Clone(pool.Members)
	for _, stored := range list.Items {
		if i, cached := position[stored.Name]; cached {
			pool.Members[i].Assignment = &stored
		} else {
			pool.Members = append(pool.Members, fleet.Member{Assignment: &stored})
		}
	}
	return pool, nil
}
