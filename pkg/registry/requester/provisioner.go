package requester

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/union"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

// proxied is a user whose request kube-apiserver has authorized and passed on. Like the server, it is
// recognized by its Go type, which no header sent straight to the server can produce.
type proxied struct{ user.Info }

// provisionerVerbs are what a provisioner does to its own assignment, by subresource.
var provisionerVerbs = map[string][]string{"": {"get"}, "status": {"update"}, "jvms": {"get", "create"}}

// AuthorizeProvisionersOnce takes kube-apiserver's decision on a provisioner's request for its own assignment,
// where the server would send a SubjectAccessReview to ask again. Each node has its own credential, so those
// reviews would share no cache entry. Any other request, or one sent straight to the server, is authorized as usual.
func AuthorizeProvisionersOnce(config *genericapiserver.Config, account types.NamespacedName) error {
	if config.Authentication.RequestHeaderConfig == nil {
		return nil // No request can be told to come from kube-apiserver.
	}
	frontProxy, _, err := authenticatorfactory.DelegatingAuthenticatorConfig{RequestHeaderConfig: config.Authentication.RequestHeaderConfig}.New()
	if err != nil {
		return err
	}
	config.Authentication.Authenticator = markProxied(frontProxy, config.Authentication.Authenticator)
	config.Authorization.Authorizer, err = union.New(
		union.NamedAuthorizer{AuthorizerName: "provisioner", Authorizer: ownAssignment(account)},
		union.NamedAuthorizer{AuthorizerName: "delegated", Authorizer: config.Authorization.Authorizer},
	)
	return err
}

func markProxied(frontProxy, next authenticator.Request) authenticator.Request {
	return authenticator.RequestFunc(func(req *http.Request) (*authenticator.Response, bool, error) {
		if response, ok, _ := frontProxy.AuthenticateRequest(req); ok { // next tries it again, and reports any error
			return &authenticator.Response{User: proxied{response.User}}, true, nil
		}
		return next.AuthenticateRequest(req)
	})
}

func ownAssignment(account types.NamespacedName) authorizer.AuthorizerFunc {
	return func(_ context.Context, request authorizer.Attributes) (authorizer.Decision, string, error) {
		caller, isProxied := request.GetUser().(proxied)
		if isProxied && serviceaccount.MatchesUsername(account.Namespace, account.Name, caller.GetName()) &&
			request.GetAPIGroup() == v1alpha1.GroupName && request.GetResource() == "nodeassignments" &&
			slices.Equal(caller.GetExtra()[serviceaccount.NodeUIDKey], []string{request.GetName()}) &&
			slices.Contains(provisionerVerbs[request.GetSubresource()], request.GetVerb()) {
			return authorizer.DecisionAllow, "kube-apiserver has authorized the provisioner of this node", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	}
}
