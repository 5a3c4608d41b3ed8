package patching

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/jvmindex"
)

const (
	maxCanaries = 50
	unprotected = "a bad build would interrupt it: only a rolling Deployment with a readiness probe, and more replicas than maxUnavailable, keeps old pods until new ones work"
)

// pickCanaries lists the selected workloads that run a JDK with a candidate, on the profile's own nodes.
func (p *pass) pickCanaries() {
	selector, _ := metav1.LabelSelectorAsSelector(p.policy.Canary.Selector) // It was validated. Nil selects nothing.
	var picked, skipped []v1alpha1.CanaryStatus
	for _, ref := range sorted(sets.KeySet(p.JVMs.Builds)) {
		w, digests := p.Workloads[ref], p.candidatesFor(ref)
		if w == nil || len(digests) == 0 || !selector.Matches(labels.Set(w.Labels)) {
			continue
		}
		canary := v1alpha1.CanaryStatus{WorkloadReference: ref, State: v1alpha1.CanaryPending, Since: p.now, Digests: digests}
		if !w.Protected {
			canary.Message = unprotected
		}
		if w.asksFor(digests) {
			canary.RestartAfter = p.nextSecond()
		}
		switch {
		case w.Obstacle != "":
			skipped = append(skipped, p.skip(canary, "it cannot be restarted: "+w.Obstacle))
		case !w.Healthy:
			skipped = append(skipped, p.skip(canary, "it was not healthy before"))
		case !w.RolledOut:
			skipped = append(skipped, p.skip(canary, "it was in the middle of another rollout"))
		default:
			picked = append(picked, canary)
		}
	}
	picked = append(picked, skipped...)
	p.Canaries = picked[:min(len(picked), maxCanaries)]
}

// candidatesFor returns the digests of the candidates for the JDKs that a workload runs.
func (p *pass) candidatesFor(ref v1alpha1.WorkloadReference) []string {
	return digestsOf(slices.DeleteFunc(p.profile.Candidates(), func(candidate v1alpha1.JDK) bool {
		return !slices.ContainsFunc(p.JVMs.Builds[ref], func(build jvmindex.Build) bool {
			return build.Distribution == candidate.Distribution && build.Feature == candidate.Feature
		})
	}))
}

func (p *pass) moved(canary v1alpha1.CanaryStatus, to v1alpha1.CanaryState) v1alpha1.CanaryStatus {
	canary.State, canary.Since, canary.Soaking = to, p.now, v1alpha1.SoakingPods{}
	return canary
}

func (p *pass) skip(canary v1alpha1.CanaryStatus, why string) v1alpha1.CanaryStatus {
	canary.Message = why
	return p.moved(canary, v1alpha1.CanarySkipped)
}

func (p *pass) fail(canary v1alpha1.CanaryStatus, format string, args ...any) v1alpha1.CanaryStatus {
	canary.Message = fmt.Sprintf(format, args...)
	return p.moved(canary, v1alpha1.CanaryFailed)
}

// tryCanaries aborts, promotes or waits. The canaries are watched until the promotion, even while paused.
func (p *pass) tryCanaries() {
	var busy, passed, ending []string
	earlierEdits := len(p.plan.Edits)
	for i := range p.Canaries {
		canary := p.progress(p.Canaries[i])
		p.Canaries[i] = canary
		switch {
		case canary.State == v1alpha1.CanaryFailed:
			p.plan.Edits = p.plan.Edits[:earlierEdits]
			p.abort(fmt.Sprintf("The canary %s failed: %s", canary.WorkloadReference, canary.Message))
			return
		case p.hasSoaked(canary):
			passed = append(passed, p.seenOn(canary)...)
			if p.awaitsOldJVMs(canary) {
				ending = append(ending, canary.String())
			}
		case canary.State != v1alpha1.CanarySkipped:
			busy = append(busy, canary.String())
		}
	}
	untried := without(digestsOf(p.profile.Candidates()), passed)
	proven := len(busy) == 0 && len(untried) == 0 && p.policy.Canary.Promote == v1alpha1.PromoteAuto
	switch {
	case p.policy.Paused:
		p.Message = pausedMessage
	case proven && !p.PromotionRequested && len(ending) > 0:
		p.stayIn(v1alpha1.RolloutCanary)
		p.waitsFor("the old JVMs to end in", ending)
	case p.PromotionRequested || proven:
		if !p.waitsForReports() {
			p.promote()
		}
	case len(busy) > 0:
		p.stayIn(v1alpha1.RolloutCanary)
		p.waitsFor("the canary", busy)
	case p.waitsForReports():
		return // A report that is missing may be why a candidate seems untried.
	default:
		p.stayIn(v1alpha1.RolloutAwaitingPromotion)
		p.Message = fmt.Sprintf("%s Run kubectl brewlet rollout promote or abort for %s.", p.whyManual(untried), p.profile.Name)
	}
}

func (p *pass) stayIn(phase v1alpha1.RolloutPhase) {
	if p.Phase != phase {
		p.enter(phase)
	}
}

func (p *pass) whyManual(untried []string) string {
	switch {
	case len(untried) == 0:
		return "The canaries have passed."
	case p.policy.Canary.Selector == nil:
		return "The candidate is staged, and there is no canary selector."
	case !p.MayRestart:
		return "No canary was restarted, since the chart's value restarts.enabled is off."
	}
	return fmt.Sprintf("No healthy, consenting canary has run %.19s.", untried[0])
}

func (p *pass) hasSoaked(canary v1alpha1.CanaryStatus) bool {
	return canary.State == v1alpha1.CanarySoaking && p.overdue(canary.Since.Time, p.policy.Canary.Soak) && p.Workloads[canary.WorkloadReference].RolledOut
}

// awaitsOldJVMs reports whether a canary's former pods may still be ending, or their last report be current.
// After the promotion their JVMs would be stale, and have the canary restarted for nothing.
func (p *pass) awaitsOldJVMs(canary v1alpha1.CanaryStatus) bool {
	stable := p.stableOncePromoted()
	old := func(build jvmindex.Build) bool { return !build.IsAmong(stable) }
	return slices.ContainsFunc(p.JVMs.Builds[canary.WorkloadReference], old) && !p.overdue(canary.Since.Time, p.policy.Canary.Deadline)
}

// seenOn returns the candidates that the nodes have seen a canary run.
func (p *pass) seenOn(canary v1alpha1.CanaryStatus) []string {
	return digestsOf(slices.DeleteFunc(p.profile.Candidates(), func(candidate v1alpha1.JDK) bool {
		return !slices.Contains(p.JVMs.Builds[canary.WorkloadReference], jvmindex.BuildOf(candidate))
	}))
}

func (p *pass) progress(canary v1alpha1.CanaryStatus) v1alpha1.CanaryStatus {
	w := p.Workloads[canary.WorkloadReference]
	switch {
	case canary.State == v1alpha1.CanarySkipped:
		return canary
	case w == nil:
		return p.skip(canary, "it is gone")
	case canary.State == v1alpha1.CanaryPending:
		return p.offer(canary, w)
	case !w.asksFor(canary.Digests):
		return p.skip(canary, "someone took the candidate out of its annotation")
	}
	return p.watch(canary, w)
}

// offer has a canary ask for its candidates. The workload shows whether that has been done, so it happens once.
func (p *pass) offer(canary v1alpha1.CanaryStatus, w *Workload) v1alpha1.CanaryStatus {
	asks := w.asksFor(canary.Digests)
	switch {
	case asks && w.restartedSince(canary.RestartAfter):
		return p.moved(canary, v1alpha1.CanaryRolling)
	case w.Obstacle != "":
		return p.skip(canary, "it cannot be restarted: "+w.Obstacle)
	case p.policy.Paused:
		return canary
	case p.overdue(canary.Since.Time, p.policy.Canary.Deadline):
		return p.skip(canary, "it could not be patched in time; the server's log says why")
	case asks:
		p.plan.Edits = append(p.plan.Edits, p.restartNow(w, canary.RestartAfter))
	default: // Earlier digests stay, so that an abort leads back to the very template of the pods that are serving.
		p.plan.Edits = append(p.plan.Edits, Edit{w, w.askFor(with(w.candidates(), canary.Digests))})
	}
	return canary
}
