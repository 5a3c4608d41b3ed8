package requester

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

func TestOnlyAProxiedProvisionersWorkOnItsOwnAssignmentNeedsNoReview(t *testing.T) {
	type request = authorizer.AttributesRecord
	account := func(name string, nodeUIDs ...string) user.Info {
		return &user.DefaultInfo{Name: serviceaccount.MakeUsername("ns", name), Extra: map[string][]string{serviceaccount.NodeUIDKey: nodeUIDs}}
	}
	for name, tc := range map[string]struct {
		change  func(*request)
		allowed bool
	}{
		"a read":                 {func(*request) {}, true},
		"a status":               {func(r *request) { r.Verb, r.Subresource = "update", "status" }, true},
		"a report":               {func(r *request) { r.Verb, r.Subresource = "create", "jvms" }, true},
		"a renewal":              {func(r *request) { r.Subresource = "jvms" }, true},
		"an edit of the spec":    {func(r *request) { r.Verb = "update" }, false},
		"a deletion":             {func(r *request) { r.Verb = "delete" }, false},
		"another node's":         {func(r *request) { r.Name = "other" }, false},
		"another resource":       {func(r *request) { r.Resource = "nodeprofiles" }, false},
		"another group":          {func(r *request) { r.APIGroup = "example.com" }, false},
		"straight to the server": {func(r *request) { r.User = account("provisioner", "uid") }, false},
		"another account":        {func(r *request) { r.User = proxied{account("default", "uid")} }, false},
		"an unbound token":       {func(r *request) { r.User, r.Name = proxied{account("provisioner")}, "" }, false},
		"no user":                {func(r *request) { r.User = nil }, false},
	} {
		r := request{User: proxied{account("provisioner", "uid")}, Verb: "get", APIGroup: v1alpha1.GroupName, Resource: "nodeassignments", Name: "uid"}
		tc.change(&r)
		decision, _, err := ownAssignment(types.NamespacedName{Namespace: "ns", Name: "provisioner"})(t.Context(), r)
		require.NoError(t, err, name)
		want := map[bool]authorizer.Decision{true: authorizer.DecisionAllow, false: authorizer.DecisionNoOpinion}
		assert.Equal(t, want[tc.allowed], decision, name)
	}
}
