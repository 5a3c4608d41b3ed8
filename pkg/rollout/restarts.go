package rollout

import (
	"slices"
	"time"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
)

// The bounds of the delay before a node that failed gets another restart slot.
const (
	firstRetry = 5 * time.Second
	lastRetry  = 4 * time.Minute
)

// Pacing is the next change to a pool's restart slots.
type Pacing struct {
	// Grants give slots, in the order of the queue. They keep the limit only if the pool's assignments were current.
	Grants []*v1alpha1.NodeAssignment
	// Unlimited means that the grants keep the limit in any case, because it is the whole pool and none goes alone.
	Unlimited bool
	// Others take a slot back or end a delay. Their preconditions are all that they need.
	Others []*v1alpha1.NodeAssignment
	// Next is when the first of the remaining delays ends. It is zero if there is none.
	Next time.Time
}

// Pace decides which of a pool's first installs and cleanups may begin. cleanupDelay is how long a
// cleanup stays in Draining after an edit of nodePool. It is pure.
//
// A slot that is taken back counts as held until that has been stored, since the node may begin meanwhile.
func Pace(pool fleet.Pool, cleanupDelay time.Duration, now time.Time) (p Pacing) {
	var nodes, held int
	var fresh, retries []*v1alpha1.NodeAssignment
	for _, member := range pool.Members {
		if !member.OwnedBy(pool.Profile) {
			continue
		}
		if member.Node != nil {
			nodes++
		}
		assignment := member.Assignment
		if holdsRestartSlot(assignment) {
			held++
			if slot, returned := returnedSlot(member); returned {
				p.Others = append(p.Others, withSlot(assignment, slot))
			}
			continue
		}
		if !assignment.AwaitsSlot() || !canBegin(member) || (assignment.CleanupDue() && pool.Profile.Spec.Rollout.Paused) {
			continue
		}
		switch due := dueAt(assignment, pool.Profile, cleanupDelay); {
		case due.After(now):
			p.Next = earliest(p.Next, due)
		case assignment.Status.Reason == "":
			fresh = append(fresh, assignment)
		default:
			retries = append(retries, assignment)
		}
	}

	// Nodes that have failed go last, and take turns, so that none of them keeps another from its slot.
	slices.SortStableFunc(retries, func(a, b *v1alpha1.NodeAssignment) int { return lastUpdate(a).Compare(lastUpdate(b)) })
	limit, succeeded := nodeLimit(pool.Profile.Spec.Rollout.MaxContainerdRestarts, nodes), lastSuccesses(pool)
	p.Unlimited = limit >= nodes && nodes > 1
	for _, assignment := range slices.Concat(fresh, retries) {
		slot := neededSlot(assignment)
		// A node goes alone unless another has done the same work since this one began to wait.
		alone := succeeded[slot].Before(waitingSince(assignment))
		if held == 0 || (held < limit && !alone) {
			p.Grants = append(p.Grants, withSlot(assignment, slot))
			p.Unlimited = p.Unlimited && !alone
			held++
		} else if assignment.Spec.RestartSlot == v1alpha1.SlotDelayed {
			p.Others = append(p.Others, withSlot(assignment, v1alpha1.SlotWaiting))
		}
	}
	return p
}

// Paced is the group of ClassifyPaced.
const Paced fleet.Group = "rollout/paced"

// ClassifyPaced is a fleet.Classifier for the members whose slot Pace may change. Pace has nothing to do
// in a pool that has none.
func ClassifyPaced(profile *v1alpha1.NodeProfile, member fleet.Member) []fleet.Group {
	if !member.OwnedBy(profile) {
		return nil
	}
	if _, returned := returnedSlot(member); member.Assignment.AwaitsSlot() || (returned && holdsRestartSlot(member.Assignment)) {
		return []fleet.Group{Paced}
	}
	return nil
}

// holdsRestartSlot reports whether an assignment counts against maxContainerdRestarts. The state of its
// kubelet does not matter, because the restart may be what took the kubelet down.
func holdsRestartSlot(assignment *v1alpha1.NodeAssignment) bool {
	if phase := assignment.Status.Phase; phase == v1alpha1.AssignmentTeardown || phase == v1alpha1.AssignmentDetached {
		return false
	}
	slot := assignment.Spec.RestartSlot
	return (slot == v1alpha1.SlotInstall && !assignment.Provisioned()) || (slot == v1alpha1.SlotCleanup && assignment.CleanupDue())
}

// returnedSlot reports whether a holder cannot use its slot, and what it is to have instead.
func returnedSlot(holder fleet.Member) (slot v1alpha1.RestartSlot, returned bool) {
	assignment := holder.Assignment
	if assignment.SlotSpent() {
		return v1alpha1.SlotBackingOff, true
	}
	// In these phases a node must store a checkpoint before it begins, which fails once the slot is gone.
	phase := assignment.Status.Phase
	notBegun := phase == v1alpha1.AssignmentClaimed || phase == v1alpha1.AssignmentDraining
	return v1alpha1.SlotWaiting, notBegun && assignment.Spec.RestartSlot == neededSlot(assignment) && !canBegin(holder)
}

// canBegin reports whether a member would start work if it had a slot.
func canBegin(member fleet.Member) bool {
	assignment := member.Assignment
	status := &assignment.Status
	switch {
	case member.Node == nil || !membership.KubeletReady(member.Node):
		return false
	case status.Phase == v1alpha1.AssignmentCleaning:
		return true
	case assignment.CleanupDue():
		// In Draining, any reason means that Java pods are left, or may be. A node that is wanted again
		// is about to get its intent back.
		return status.Phase == v1alpha1.AssignmentDraining && status.Reason == "" && !Wanted(assignment, member.Eligibility)
	case status.Phase == v1alpha1.AssignmentClaimed:
		return !member.Failed() && member.Eligibility.Obstacle.Reason == "" && !assignment.Reclaiming()
	}
	return assignment.Spec.Intent == v1alpha1.IntentProvision
}

// dueAt returns when an assignment joins the queue for a slot.
func dueAt(assignment *v1alpha1.NodeAssignment, profile *v1alpha1.NodeProfile, cleanupDelay time.Duration) time.Time {
	switch slot := assignment.Spec.RestartSlot; {
	case slot == v1alpha1.SlotBackingOff:
		// Waiting for as long again as it has taken so far doubles the delay, with no counter to store.
		failed := lastUpdate(assignment)
		return failed.Add(min(max(failed.Sub(waitingSince(assignment)), firstRetry), lastRetry))
	case slot == v1alpha1.SlotDelayed && cleanupDelay > 0 && profile.DeletionTimestamp == nil:
		draining := latest(assignment.Status.LastTransitionTime.Time, waitingSince(assignment))
		return draining.Add(cleanupDelay + time.Second) // stored times are rounded down to a second
	}
	return time.Time{}
}

// lastSuccesses returns when a node last finished the work of each kind of slot.
func lastSuccesses(pool fleet.Pool) map[v1alpha1.RestartSlot]time.Time {
	succeeded := map[v1alpha1.RestartSlot]time.Time{v1alpha1.SlotCleanup: pool.LastPacedCleanup}
	for _, member := range pool.Members {
		if !member.OwnedBy(pool.Profile) {
			continue
		}
		slot, status := member.Assignment.Spec.RestartSlot, &member.Assignment.Status
		installed := slot == v1alpha1.SlotInstall && status.Phase == v1alpha1.AssignmentReady
		cleaned := slot == v1alpha1.SlotCleanup && status.Phase == v1alpha1.AssignmentTeardown
		if installed || cleaned {
			succeeded[slot] = latest(succeeded[slot], status.LastTransitionTime.Time)
		}
	}
	return succeeded
}

func neededSlot(assignment *v1alpha1.NodeAssignment) v1alpha1.RestartSlot {
	if assignment.CleanupDue() {
		return v1alpha1.SlotCleanup
	}
	return v1alpha1.SlotInstall
}

func waitingSince(assignment *v1alpha1.NodeAssignment) time.Time {
	return latest(assignment.CreationTimestamp.Time, assignment.Status.CleanupRequestedAt.Time)
}

func withSlot(assignment *v1alpha1.NodeAssignment, slot v1alpha1.RestartSlot) *v1alpha1.NodeAssignment {
	assignment = assignment.DeepCopy()
	assignment.Spec.RestartSlot = slot
	return assignment
}
