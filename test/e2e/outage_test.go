package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/brewlet-apiserver/brewlet-apiserver/hack/cluster"
	"github.com/brewlet-apiserver/brewlet-apiserver/hack/cluster/machines"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/installation"
	"github.com/brewlet-apiserver/brewlet-apiserver/test/e2e/scenario"
	"github.com/brewlet-apiserver/brewlet-apiserver/test/framework/rig"
)

const (
	// lastRelease has one server, and no admission replicas.
	lastRelease = "8c8d0cf"

	inSystem      = "--namespace=" + installation.Namespace
	theServer     = "deployment/" + installation.Server
	serverPods    = "--selector=app.kubernetes.io/name=" + installation.Server
	rolloutWithin = "--timeout=4m"
)

// outage is a cluster of its own with two nodes: the server's, and one that runs Java pods.
type outage struct {
	worker *machines.Machine
}

func TestNoJavaPodWaitsForTheServer(t *testing.T) {
	t.Parallel()
	c, err := cluster.Start(t.Context(), cluster.Options{RealNodes: true, InstalledCommit: lastRelease})
	require.NoError(t, err)
	t.Cleanup(func() { finish(c, t.Failed()) })
	p := scenario.NewPool(t, c, "bank")
	o := &outage{worker: p.Join(machines.Node{})}
	p.CreateProfile()
	p.AwaitUpdated(1)

	for _, step := range []struct {
		name string
		run  func(*testing.T, *scenario.Pool)
	}{
		{"through an upgrade from the last release", o.upgrade},
		{"while the server has no pod", o.loseServerPod},
		{"while the node of the server and the first replica is lost", o.loseServerNode},
		{"through an upgrade that replaces the server and both replicas", replaceEveryPod},
		{"through a move to several servers on an external etcd", o.moveToExternalEtcd},
	} {
		require.True(t, t.Run(step.name, func(t *testing.T) {
			defer createPods(t, p)()
			step.run(t, p.With(t))
		}))
	}
}

// createPods creates Java pods in a dry run until stop is called, which checks that each was admitted and steered.
func createPods(t *testing.T, p *scenario.Pool) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	outcomes := make(chan map[string]int, 1)
	go func() {
		counts := map[string]int{}
		wait.Until(func() {
			switch pod, _, err := p.TryPod(t.Context(), p.JavaPod("probe")); {
			case err != nil:
				counts[err.Error()]++
			case !rig.Steered(pod, p.Profile(p.Name)):
				counts["not steered"]++
			default:
				counts["steered"]++
			}
		}, 100*time.Millisecond, ctx.Done())
		outcomes <- counts
	}()
	return func() {
		cancel()
		counts := <-outcomes
		t.Logf("Pods: %v", counts)
		assert.Len(t, counts, 1)
		assert.Contains(t, counts, "steered")
	}
}

// upgrade follows docs/install.md. With the worker cordoned, both replicas start on the server's node.
func (o *outage) upgrade(t *testing.T, p *scenario.Pool) {
	before := p.Run("get", "pods", inSystem, serverPods, "--output=name")
	p.Run("cordon", o.worker.Name)
	p.Run("rollout", inSystem, "pause", theServer)
	require.NoError(t, p.StartUpgrade(t.Context(), "--reset-then-reuse-values"))
	p.Run("wait", inSystem, "deployments", "--selector=app.kubernetes.io/name="+installation.Admission, "--for=condition=Available", rolloutWithin)
	p.Run("wait", "mutatingwebhookconfiguration/"+installation.Webhook, "--for=jsonpath={.webhooks[0].clientConfig.caBundle}", rolloutWithin)
	p.Run("rollout", inSystem, "resume", theServer)
	awaitServer(t, p)
	assert.NotEqual(t, before, p.Run("get", "pods", inSystem, serverPods, "--output=name"))
	p.Run("uncordon", o.worker.Name)
	awaitDoctor(t, p, "warning  Replicas      everything that admits Java pods runs on the node "+cluster.SystemNode)
}

func awaitServer(t *testing.T, p *scenario.Pool) {
	p.Run("rollout", inSystem, "status", theServer, rolloutWithin)
	require.NoError(t, p.AwaitAPI(t.Context()))
}

// awaitDoctor waits until doctor finds no problem, and prints a line.
func awaitDoctor(t *testing.T, p *scenario.Pool, line string) {
	p.Eventually("doctor says: "+line, func(c *assert.CollectT) {
		out, err := p.Kubectl(t.Context(), "brewlet", "doctor")
		assert.NoError(c, err, out.Stdout)
		assert.Contains(c, out.Stdout, line)
	})
}

// loseServerPod keeps the server's next pod Pending, as a volume that is slow to attach does.
func (o *outage) loseServerPod(t *testing.T, p *scenario.Pool) {
	p.Run("cordon", cluster.SystemNode)
	p.Run("delete", inSystem, "pods", serverPods, "--grace-period=1")
	impossible := p.JavaPod("impossible")
	impossible.Annotations["brewlet.sh/jdk"] = "99"
	_, warnings, err := p.TryPod(t.Context(), impossible)
	require.NoError(t, err)
	assert.Contains(t, warnings, "the NodeProfiles cannot be read now")

	const second = "deployment/" + installation.Admission + "-2"
	p.Run("rollout", inSystem, "restart", second)
	p.Run("rollout", inSystem, "status", second, rolloutWithin)
	assert.Equal(t, "Pending", p.Run("get", "pods", inSystem, serverPods, "--output=jsonpath={.items[*].status.phase}"),
		"the replica has started while the server is down")

	p.Run("uncordon", cluster.SystemNode)
	awaitServer(t, p)
	awaitDoctor(t, p, "ok       Replicas      2 admission replicas are ready")
	p.Eventually("the replicas deny again", func(c *assert.CollectT) {
		_, _, err := p.TryPod(t.Context(), impossible)
		assert.ErrorContains(c, err, `"replica-1.pods.node.brewlet.sh" denied the request: NoCompatibleJDK`)
	})
}

// loseServerNode cuts the power, so Kubernetes goes on listing the node's pods as ready.
func (o *outage) loseServerNode(t *testing.T, p *scenario.Pool) {
	nodesOf := func(replica string) string {
		return p.Run("get", "pods", inSystem, "--selector=node.brewlet.sh/replica="+replica, "--output=jsonpath={.items[*].spec.nodeName}")
	}
	assert.Equal(t, cluster.SystemNode, nodesOf("1"))
	// Until its former pod has ended, kube-apiserver may hold a connection to it, and the node would take all three.
	p.Eventually("the second replica has left the server's node", func(c *assert.CollectT) { assert.Equal(c, o.worker.Name, nodesOf("2")) })
	require.NoError(t, p.System.PowerOff(t.Context()))
	pod := p.JavaPod("orphan")
	assert.Equal(t, "1", p.Complete(pod)["build"])
	assert.True(t, rig.Steered(p.Current(pod), p.Profile(p.Name)))

	require.NoError(t, p.System.PowerOn(t.Context()))
	awaitServer(t, p)
}

func replaceEveryPod(t *testing.T, p *scenario.Pool) {
	old := strings.Fields(p.Run("get", "pods", inSystem, "--selector=app.kubernetes.io/part-of="+installation.Server, "--output=name"))
	require.Len(t, old, 4, "the server, both replicas and the application controller")
	require.NoError(t, p.Upgrade(t.Context(), "--reset-then-reuse-values", "--set=podAnnotations.release=next"))
	p.Run(append([]string{"wait", inSystem, "--for=delete", rolloutWithin}, old...)...)
}
