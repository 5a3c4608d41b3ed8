// Package patching has the pure rules that take a new JDK build through staging, canaries, promotion and
// restarts. All their state is in a profile's status.rollout and status.history. The registry applies
// edits and people's actions, and a controller applies Decide.
package patching

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

const (
	maxHistory = 10
	// maxHistoryBytes keeps a profile with the largest inventory well within the 1.5 MiB that etcd stores.
	maxHistoryBytes = 512 << 10
	maxDigests      = 64
)

// state is a profile whose status is being changed.
type state struct {
	*v1alpha1.RolloutStatus
	profile *v1alpha1.NodeProfile
	now     metav1.Time
}

func stateOf(profile *v1alpha1.NodeProfile, now time.Time) state {
	return state{&profile.Status.Rollout, profile, metav1.NewTime(now.Truncate(time.Second))}
}

// OnEdit updates the status of an edited profile. The registry stores it in the same write as the spec,
// so no reader ever sees a new digest without knowing whether it may ship.
func OnEdit(profile, old *v1alpha1.NodeProfile, now time.Time) {
	profile.Status = *profile.Status.DeepCopy()
	s, edited := stateOf(profile, now), !sameBuilds(profile.Spec.JDKs, old.Spec.JDKs)
	if s.Phase == "" && (!edited || profile.Status.LastWorking == nil) {
		return
	}
	if s.Phase == "" {
		s.startHistory(profile.Status.LastWorking.Inventory.JDKs)
	}
	switch {
	case edited:
		s.begin(old.Candidates())
	case s.Phase.OffersCandidates() && profile.Spec.Rollout.Canary == nil:
		s.promote()
	case s.Phase == v1alpha1.RolloutAwaitingPromotion && !sameSelector(profile.Spec.Rollout.Canary, old.Spec.Rollout.Canary):
		s.enter(v1alpha1.RolloutStaging) // which picks the canaries again
	default:
		s.Stable = profile.StableJDKs() // A build may have moved to another repository.
	}
	if old.Spec.Rollout.Paused && !profile.Spec.Rollout.Paused {
		s.renewDeadlines()
	}
}

func sameSelector(a, b *v1alpha1.CanaryPolicy) bool {
	return a != nil && b != nil && equality.Semantic.DeepEqual(a.Selector, b.Selector)
}

func sameBuilds(a, b []v1alpha1.JDK) bool {
	byName := func(jdks []v1alpha1.JDK) map[string]string {
		digests := map[string]string{}
		for _, jdk := range jdks {
			digests[jdk.Name()] = jdk.Digest()
		}
		return digests
	}
	return maps.Equal(byName(a), byName(b))
}

// startHistory makes builds that the nodes already serve the first revision.
func (s state) startHistory(jdks []v1alpha1.JDK) {
	*s.RolloutStatus, s.profile.Status.History = v1alpha1.RolloutStatus{Stable: slices.Clone(jdks)}, nil
	s.addRevision(jdks)
	s.end(v1alpha1.RolloutComplete, "")
}

// begin starts a revision for the spec as it is now. former are the candidates until now.
func (s state) begin(former []v1alpha1.JDK) {
	s.setOutcome(v1alpha1.OutcomeSuperseded)
	var stable, target []v1alpha1.JDK
	for _, jdk := range s.profile.Spec.JDKs {
		proven, offered := s.provenBuild(jdk)
		isNew := offered && proven.Digest() != jdk.Digest()
		switch {
		case isNew && slices.Contains(s.Aborted, jdk.Digest()):
			stable, target = append(stable, proven), append(target, proven)
		case isNew && s.profile.Spec.Rollout.Canary != nil && !s.wasComplete(jdk):
			stable, target = append(stable, proven), append(target, jdk)
		default:
			stable, target = append(stable, jdk), append(target, jdk)
		}
	}
	s.Stable, s.Restarts, s.PromotionRequested = stable, v1alpha1.RestartStatus{}, false
	s.Withdrawn = without(with(s.Withdrawn, without(digestsOf(former), digestsOf(target))), digestsOf(stable))
	s.addRevision(target)
	if slices.Equal(stable, target) {
		s.enter(v1alpha1.RolloutPromoting)
	} else {
		s.enter(v1alpha1.RolloutStaging)
	}
}

// provenBuild returns the build of a JDK to keep serving, and false if no node has run any. A stable build
// that never worked, such as a mistyped digest, must not stand in the way of its fix.
func (s state) provenBuild(jdk v1alpha1.JDK) (v1alpha1.JDK, bool) {
	var working v1alpha1.Revision
	if s.profile.Status.LastWorking != nil {
		working = *s.profile.Status.LastWorking
	}
	stable, found := jdk.In(s.Stable)
	served := slices.ContainsFunc(slices.Concat(working.Inventory.JDKs, working.Candidates), stable.SameBuild)
	if found && (served || s.wasComplete(stable)) {
		return stable, true
	}
	return jdk.In(working.Inventory.JDKs)
}

func (s state) wasComplete(jdk v1alpha1.JDK) bool {
	return slices.ContainsFunc(s.profile.Status.History, func(entry v1alpha1.HistoryEntry) bool {
		return entry.Outcome == v1alpha1.OutcomeComplete &&
			slices.ContainsFunc(entry.JDKs, func(build v1alpha1.JDKBuild) bool { return build.SameBuild(jdk) })
	})
}

func (s state) addRevision(jdks []v1alpha1.JDK) {
	s.Revision++
	history, entry := s.profile.Status.History, v1alpha1.HistoryEntry{Revision: s.Revision, StartedAt: s.now}
	for _, jdk := range jdks {
		entry.JDKs = append(entry.JDKs, v1alpha1.JDKBuild{JDK: jdk, Version: versionIn(history, jdk)})
	}
	history = append(history, entry)
	for len(history) > maxHistory || (len(history) > 2 && storedBytes(history) > maxHistoryBytes) {
		oldest := 0
		if LastComplete(history[1:]) == nil && history[0].Outcome == v1alpha1.OutcomeComplete {
			oldest = 1 // There must always be a way back.
		}
		history = slices.Delete(history, oldest, oldest+1)
	}
	s.profile.Status.History = history
}

func storedBytes(history []v1alpha1.HistoryEntry) int {
	data, _ := json.Marshal(history) // an API type always encodes
	return len(data)
}

func (s state) enter(phase v1alpha1.RolloutPhase) {
	s.Phase, s.LastTransitionTime, s.Message, s.NodesFailed = phase, s.now, "", false
}

// end enters a final phase, after which the outcome is named.
func (s state) end(phase v1alpha1.RolloutPhase, message string) {
	s.setOutcome(v1alpha1.Outcome(phase))
	s.enter(phase)
	s.Message = message
}

func (s state) setOutcome(outcome v1alpha1.Outcome) {
	if history := s.profile.Status.History; len(history) > 0 && history[len(history)-1].Outcome == "" {
		history[len(history)-1].Outcome, history[len(history)-1].EndedAt = outcome, s.now
	}
}

// stableOncePromoted differs from the spec's JDKs where those have an aborted digest.
func (s state) stableOncePromoted() []v1alpha1.JDK {
	stable := slices.Clone(s.profile.StableJDKs())
	for i, jdk := range stable {
		if candidate, found := jdk.In(s.profile.Candidates()); found {
			stable[i] = candidate
		}
	}
	return stable
}

func (s state) promote() {
	stable := s.stableOncePromoted()
	s.Stable, s.PromotionRequested, s.Withdrawn = stable, false, without(s.Withdrawn, digestsOf(stable))
	s.enter(v1alpha1.RolloutPromoting)
}

func (s state) abort(why string) {
	digests := digestsOf(s.profile.Candidates())
	s.Aborted, s.Withdrawn, s.PromotionRequested = with(s.Aborted, digests), with(s.Withdrawn, digests), false
	s.end(v1alpha1.RolloutAborted, why+". "+s.heldBack())
}

// complete ends the revision. If the spec has an aborted digest, the profile is still not what was asked for.
func (s state) complete() {
	s.end(v1alpha1.RolloutComplete, "")
	if len(s.profile.Unpromoted()) > 0 {
		s.end(v1alpha1.RolloutAborted, "The spec has a digest that was aborted earlier. "+s.heldBack())
	}
}

func (s state) heldBack() string {
	return fmt.Sprintf("The nodes keep the stable build; set another digest, or run kubectl brewlet rollout undo or retry for %s.", s.profile.Name)
}

func (s state) renewDeadlines() {
	for i := range s.Restarts.InProgress {
		s.Restarts.InProgress[i].StartedAt = s.now
	}
	for i, canary := range s.Canaries {
		if canary.State == v1alpha1.CanaryPending {
			s.Canaries[i].Since = s.now
		}
	}
}

func digestsOf(jdks []v1alpha1.JDK) (digests []string) {
	for _, jdk := range jdks {
		digests = with(digests, []string{jdk.Digest()})
	}
	return digests
}

// with appends the digests that a list lacks, and keeps the newest maxDigests.
func with(digests, more []string) []string {
	digests = slices.Concat(digests, without(more, digests))
	return digests[max(0, len(digests)-maxDigests):]
}

func without(digests, others []string) (rest []string) {
	for _, digest := range digests {
		if !slices.Contains(others, digest) {
			rest = append(rest, digest)
		}
	}
	return rest
}
