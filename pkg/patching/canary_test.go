package patching

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/jvmindex"
)

func TestPromotionWaitsOnlyForJVMsThatWouldBeStaleAfterIt(t *testing.T) {
	jdk := func(feature int32, digest string) v1alpha1.JDK {
		return v1alpha1.JDK{Distribution: "d", Feature: feature, Source: v1alpha1.JDKSource{Image: "example.com/jdk@sha256:" + digest}}
	}
	stable17, aborted17, stable21, candidate21 := jdk(17, "1"), jdk(17, "2"), jdk(21, "3"), jdk(21, "4")
	profile := &v1alpha1.NodeProfile{}
	profile.Spec.JDKs = []v1alpha1.JDK{aborted17, candidate21}
	profile.Spec.Rollout.Canary = &v1alpha1.CanaryPolicy{Deadline: "1h"}
	profile.Status.Rollout = v1alpha1.RolloutStatus{
		Phase: v1alpha1.RolloutCanary, Stable: []v1alpha1.JDK{stable17, stable21}, Aborted: []string{aborted17.Digest()},
	}
	p := &pass{state: stateOf(profile, time.Unix(1e9, 0)), policy: &profile.Spec.Rollout}
	p.Now = p.now.Time
	canary := v1alpha1.CanaryStatus{Since: p.now}
	for other, want := range map[*v1alpha1.JDK]bool{&stable17: false, &aborted17: true, &stable21: true} {
		p.JVMs.Builds = map[v1alpha1.WorkloadReference][]jvmindex.Build{
			canary.WorkloadReference: {jvmindex.BuildOf(candidate21), jvmindex.BuildOf(*other)},
		}
		assert.Equal(t, want, p.awaitsOldJVMs(canary), other.Source.Image)
	}
}
