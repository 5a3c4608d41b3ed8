package install_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/brewlet-apiserver/brewlet-apiserver/hack/cluster"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/installation"
	"github.com/brewlet-apiserver/brewlet-apiserver/test/framework/rig"
)

const reviewsOnly = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: Request
    resources: [{group: authorization.k8s.io, resources: [subjectaccessreviews]}]
`

func TestAProvisionerIsAuthorizedOnceAndAlwaysByItsRole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	policy, trail := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	require.NoError(t, os.WriteFile(policy, []byte(reviewsOnly), 0o600))
	r := rig.Start(t, cluster.Options{APIServerArgs: []string{"--audit-policy-file=" + policy, "--audit-log-path=" + trail}})
	reviews := func(t require.TestingT) string {
		text, err := os.ReadFile(trail)
		require.NoError(t, err)
		return string(text)
	}

	r.Create(t, r.Profile("reviewed"))
	node := r.JoinReady(t, rig.Machine("reviewed", "reviewed"))
	uid := string(node.UID)
	assert.NotContains(t, reviews(t), uid, "provisioning a node needs no review")

	pod := r.Provisioners(t, node.Name)[0]
	proxied, err := r.ServiceAccountConfig(t.Context(), installation.Namespace, provisionerAccount,
		&authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
	require.NoError(t, err)
	read := func(config *rest.Config) error {
		_, err := rig.Client(config).NodeAssignments().Get(t.Context(), uid, metav1.GetOptions{})
		return err
	}
	require.NoError(t, read(proxied))

	t.Run("one of an earlier release, which knows no signal, can list and watch its assignment", func(t *testing.T) {
		assignments, own := rig.Client(proxied).NodeAssignments(), metav1.ListOptions{FieldSelector: "metadata.name=" + uid}
		listed, err := assignments.List(t.Context(), own)
		require.NoError(t, err)
		require.Len(t, listed.Items, 1)
		own.ResourceVersion = listed.ResourceVersion
		changes := rig.Record[*v1alpha1.NodeAssignment](t, assignments, own)
		r.Edit(t, "reviewed", func(p *v1alpha1.NodeProfile) { p.Spec.AppCDS.RegenerationEnabled = true })
		changes.Until(t, func(a *v1alpha1.NodeAssignment) bool { return a.Spec.Inventory.AppCDS.RegenerationEnabled })
	})

	r.Run(t, "delete", "clusterrolebinding", provisionerAccount)
	rig.Eventually(t, func(c *assert.CollectT) { assert.True(c, apierrors.IsForbidden(read(proxied))) })

	// The front proxy's headers count for nothing without its certificate.
	direct := rest.AnonymousClientConfig(rig.Direct(t, r.Servers[0]))
	direct.BearerToken = proxied.BearerToken
	err = rig.Client(direct).RESTClient().Get().Resource("nodeassignments").Name(uid).
		SetHeader("X-Remote-User", serviceaccount.MakeUsername(installation.Namespace, provisionerAccount)).
		SetHeader("X-Remote-Extra-"+url.PathEscape(serviceaccount.NodeUIDKey), uid).Do(t.Context()).Error()
	rig.Refused(t, err, http.StatusForbidden, provisionerAccount)
	rig.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, reviews(c), uid) })
}
