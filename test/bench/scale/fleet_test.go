package scale_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/brewlet-apiserver/brewlet-apiserver/hack/cluster"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/test/framework/rig"
)

const (
	pool     = "bench"
	patience = 30 * time.Minute
)

var (
	restarts    = flag.String("restarts", "100%", "The profile's maxContainerdRestarts. With 100%, the server's speed is measured and not the limit's.")
	uniqueLabel = flag.Bool("unique-label", false, "Give one more of each Node's labels a value of its own, so that no two Nodes share their labels.")
)

// auditPolicy logs every write that the server or a provisioner sends to kube-apiserver, except for the Lease
// and the reviews, which store nothing.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources: [{group: coordination.k8s.io}, {group: authorization.k8s.io}, {group: authentication.k8s.io}]
  - level: Metadata
    userGroups: ["system:serviceaccounts:brewlet-system"]
    verbs: [create, update, patch, delete, deletecollection]
`

// fleet is a cluster whose nodes have no kubelets.
type fleet struct {
	*rig.Rig
	b        *testing.B
	kube     kubernetes.Interface
	auditLog string
	// hosts holds a *memoryhost.Host for each node name.
	hosts sync.Map

	mu sync.Mutex
	// placed is closed, for each node name, when the placement label is seen.
	placed map[string]chan struct{}
}

func startFleet(b *testing.B, serverArgs ...string) *fleet {
	b.Helper()
	return startFleetWith(b, cluster.Options{ServerArgs: serverArgs})
}

// startFleetWith runs only the named controllers of Kubernetes, and two that every fleet needs.
func startFleetWith(b *testing.B, options cluster.Options, controllers ...string) *fleet {
	b.Helper()
	b.Setenv("GOGC", "") // or the server would inherit the shell's, in place of its own default
	dir := b.TempDir()
	f := &fleet{b: b, auditLog: filepath.Join(dir, "audit.log"), placed: map[string]chan struct{}{}}
	require.NoError(b, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(auditPolicy), 0o600))
	options.Log = io.Discard
	// If the rate limit were reached, its burst would make the smaller fleet look faster.
	options.ServerArgs = append(options.ServerArgs, "--kube-api-qps=5000")
	options.APIServerArgs = []string{
		"--audit-policy-file=" + filepath.Join(dir, "policy.yaml"), "--audit-log-path=" + f.auditLog, "--audit-log-maxsize=10000",
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	// The benchmark starts each provisioner itself, so the DaemonSet controller's rate limit plays no part.
	controllers = append(controllers, "serviceaccount-controller", "clusterrole-aggregation-controller")
	options.ControllerManagerArgs = []string{"--controllers=" + strings.Join(controllers, ",")}
	f.Rig = rig.Start(b, options)
	config := rest.CopyConfig(f.Config)
	config.ContentType, config.WarningHandler = runtime.ContentTypeProtobuf, rest.NoWarnings{}
	f.kube = kubernetes.NewForConfigOrDie(config)
	return f
}

// bulkyNode is about as large as a cloud's Node: 25 labels and 30 cached images.
func bulkyNode(name string) *corev1.Node {
	labels := map[string]string{rig.PoolKey: pool, corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	if *uniqueLabel {
		labels["cloud.example.com/instance-id"] = "id-" + name
	}
	for i := len(labels); i < 25; i++ {
		labels[fmt.Sprintf("cloud.example.com/instance-attribute-%d", i)] = fmt.Sprintf("general-purpose-%d", i)
	}
	resources := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods: resource.MustParse("110"), corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: map[string]string{"node.alpha.kubernetes.io/ttl": "0"}},
		Spec:       corev1.NodeSpec{ProviderID: "example:///zone-a/" + name},
		Status: corev1.NodeStatus{
			Capacity: resources, Allocatable: resources,
			NodeInfo: corev1.NodeSystemInfo{SystemUUID: string(uuid.NewUUID()), OperatingSystem: "linux", Architecture: "amd64"},
		},
	}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse})
	}
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue})
	for i := range 30 {
		image := fmt.Sprintf("registry.example.com/team/service-%d", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{image + "@sha256:" + strings.Repeat("a", 64), image + ":v1.2.3"}, SizeBytes: 1 << 27,
		})
	}
	return node
}

// workedPrefix is the name prefix of the nodes that are given a provisioner.
const workedPrefix = "node-"

func nodeName(i int) string { return fmt.Sprintf("%s%05d", workedPrefix, i) }

func (f *fleet) inParallel(count int, do func(ctx context.Context, i int) error) {
	f.b.Helper()
	group, ctx := errgroup.WithContext(f.b.Context())
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	require.NoError(f.b, group.Wait())
}

// provision registers nodes, and returns the time from the profile's creation until all are Ready.
func (f *fleet) provision(nodes int) time.Duration {
	f.b.Helper()
	f.inParallel(nodes, func(ctx context.Context, i int) error {
		_, err := f.kube.CoreV1().Nodes().Create(ctx, bulkyNode(nodeName(i)), metav1.CreateOptions{})
		return err
	})
	// These nodes are in service, so each takes a slot.
	profile := f.Profile(pool)
	profile.Spec.Rollout.MaxContainerdRestarts = new(intstr.Parse(*restarts))
	return timed(func() {
		f.Create(f.b, profile)
		f.awaitProfile(func(c *assert.CollectT, status v1alpha1.NodeProfileStatus) {
			assert.EqualValues(c, nodes, status.UpdatedNodes)
		})
	})
}

func (f *fleet) awaitProfile(check func(*assert.CollectT, v1alpha1.NodeProfileStatus)) {
	f.b.Helper()
	require.EventuallyWithT(f.b, func(c *assert.CollectT) {
		profile, err := f.API.NodeProfiles().Get(f.b.Context(), pool, metav1.GetOptions{})
		require.NoError(c, err)
		check(c, profile.Status)
	}, patience, 100*time.Millisecond)
}

func (f *fleet) placement(name string) chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.placed[name] == nil {
		f.placed[name] = make(chan struct{})
	}
	return f.placed[name]
}

// claim registers one more node, and returns the time until it has the placement label.
func (f *fleet) claim(name string) time.Duration {
	f.b.Helper()
	return timed(func() {
		_, err := f.kube.CoreV1().Nodes().Create(f.b.Context(), bulkyNode(name), metav1.CreateOptions{})
		require.NoError(f.b, err)
		select {
		case <-f.placement(name):
		case <-time.After(patience):
			f.b.Fatalf("%s was never claimed", name)
		}
	})
}

// admit makes one dry-run create of a Java pod.
func (f *fleet) admit() (took time.Duration, err error) {
	pod := f.JavaPod("probe", f.Profile(pool))
	took = timed(func() {
		pod, err = f.kube.CoreV1().Pods(pod.Namespace).Create(f.b.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	})
	if err == nil && pod.Spec.Affinity == nil {
		err = errors.New("the webhook did not see the pod")
	}
	return took, err
}
