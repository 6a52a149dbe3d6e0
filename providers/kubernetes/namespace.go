package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/version"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as kubectl has it
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/galley/galley/engine/plan"
)

// namespace is a connection to one namespace of one cluster.
type namespace struct {
	place
	client   *rest.RESTClient
	upgrader http.RoundTripper
	watch    *watcher
	// quotaTurn is held by the one Pod that asks again while the quota is full.
	quotaTurn chan struct{}
	// checked holds the outcome of each check that the cluster has been asked to make.
	checked sync.Map
}

// connect follows kubectl's rules: the files in KUBECONFIG, or ~/.kube/config, or the account of the Pod that it is in.
func connect(ctx context.Context, at place) (*namespace, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules, rules.WarnIfAllMissing = nil, false
	overrides := &clientcmd.ConfigOverrides{CurrentContext: at.context}
	overrides.Context.Namespace = at.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	if raw, err := loader.RawConfig(); err == nil && at.context != "" && len(raw.Contexts) > 0 && raw.Contexts[at.context] == nil {
		return nil, plan.Unknown("context", at.context, slices.Sorted(maps.Keys(raw.Contexts)))
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no Kubernetes cluster is chosen in %s: set KUBECONFIG, or the parameter context",
			strings.Join(rules.GetLoadingPrecedence(), " or "))
	} else if err == nil {
		at.namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	ns := &namespace{place: at, quotaTurn: make(chan struct{}, 1)}
	if ns.client, err = newClient(config); err == nil {
		ns.upgrader, err = newUpgrader(config)
	}
	if err == nil {
		ns.watch = newWatcher(ns)
		err = ns.greet(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes cluster at %s: %w", config.Host, err)
	}
	return ns, nil
}

func newClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, networkingv1.AddToScheme, authorizationv1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.WarningHandler = "galley", rest.NoWarnings{}
	config.QPS = -1 // the engine paces starts, and the server says when it has had enough
	return rest.RESTClientFor(config)
}

// greet fails fast, where a later call would wait for the cluster to come back.
func (ns *namespace) greet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(quiet(ctx), 20*time.Second)
	defer cancel()
	result := ns.client.Get().AbsPath("/version").Do(ctx)
	var server struct{ GitVersion string }
	reply, _ := result.Raw()
	_ = json.Unmarshal(reply, &server) // a server that hides its version is taken to be new enough
	found, _ := version.ParseGeneric(server.GitVersion)
	err := result.Error()
	switch {
	case found != nil && found.LessThan(version.MajorMinor(1, 30)):
		return fmt.Errorf("it is of version %s, and galley needs 1.30 or later to run commands", found)
	case apierrors.IsUnauthorized(err):
		return errors.New("it refused the credentials of the kubeconfig: log in again, or check KUBECONFIG")
	case apierrors.IsForbidden(err), apierrors.IsTooManyRequests(err):
		return nil // it is there, and Check says what it allows
	}
	return err
}

// request leaves all retries to [call].
func (ns *namespace) request(method string) *rest.Request {
	return ns.client.Verb(method).MaxRetries(0)
}

func (ns *namespace) pods(method string) *rest.Request {
	return ns.request(method).Namespace(ns.namespace).Resource("pods")
}

// remove does not wait for the node, which ends the Pod within its grace period of a second.
func (ns *namespace) remove(ctx context.Context, name string) error {
	err := send(ctx, ns.pods(http.MethodDelete).Name(name))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the Pod %s: %w", name, err)
	}
	ns.watch.forget(name)
	return nil
}

func (ns *namespace) close() {
	ns.watch.stop()
	utilnet.CloseIdleConnectionsFor(ns.client.Client.Transport)
}
