package kube

// Trait is something that holds for all objects of a resource.
type Trait uint16

// The traits. Several may be joined with |.
const (
	// ClusterScoped objects are in no namespace.
	ClusterScoped Trait = 1 << iota
	// Workload objects keep pods running.
	Workload
	// Scalable objects keep their count in spec.replicas.
	Scalable
	// Managed objects are mostly made and replaced by a controller.
	Managed
	// Mirror objects only reflect other objects, so losing one is no loss.
	Mirror
	// SystemMade objects are written by the cluster for itself, and never from someone's manifest.
	SystemMade
	// Passing objects are questions or orders to the apiserver, which does not store them.
	Passing
	deleteReturnsObject
)

type row struct {
	group, kind, shortName string
	traits                 Trait
}

// table has Kubernetes' own resources, by their plurals, which are unique among them.
var table = map[string]row{
	"bindings":                          {"", "Binding", "", Passing},
	"componentstatuses":                 {"", "ComponentStatus", "cs", ClusterScoped | Passing},
	"configmaps":                        {"", "ConfigMap", "cm", 0},
	"endpoints":                         {"", "Endpoints", "ep", Mirror},
	"events":                            {"", "Event", "ev", Mirror | SystemMade},
	"limitranges":                       {"", "LimitRange", "limits", 0},
	"namespaces":                        {"", "Namespace", "ns", ClusterScoped | deleteReturnsObject},
	"nodes":                             {"", "Node", "no", ClusterScoped | SystemMade},
	"persistentvolumeclaims":            {"", "PersistentVolumeClaim", "pvc", deleteReturnsObject},
	"persistentvolumes":                 {"", "PersistentVolume", "pv", ClusterScoped | deleteReturnsObject},
	"pods":                              {"", "Pod", "po", Managed | deleteReturnsObject},
	"podtemplates":                      {"", "PodTemplate", "", 0},
	"replicationcontrollers":            {"", "ReplicationController", "rc", Scalable},
	"resourcequotas":                    {"", "ResourceQuota", "quota", 0},
	"secrets":                           {"", "Secret", "", 0},
	"serviceaccounts":                   {"", "ServiceAccount", "sa", 0},
	"services":                          {"", "Service", "svc", 0},
	"mutatingadmissionpolicies":         {"admissionregistration.k8s.io", "MutatingAdmissionPolicy", "", ClusterScoped},
	"mutatingadmissionpolicybindings":   {"admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding", "", ClusterScoped},
	"mutatingwebhookconfigurations":     {"admissionregistration.k8s.io", "MutatingWebhookConfiguration", "", ClusterScoped},
	"validatingadmissionpolicies":       {"admissionregistration.k8s.io", "ValidatingAdmissionPolicy", "", ClusterScoped},
	"validatingadmissionpolicybindings": {"admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding", "", ClusterScoped},
	"validatingwebhookconfigurations":   {"admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "", ClusterScoped},
	"customresourcedefinitions":         {"apiextensions.k8s.io", "CustomResourceDefinition", "crd", ClusterScoped},
	"apiservices":                       {"apiregistration.k8s.io", "APIService", "", ClusterScoped},
	"controllerrevisions":               {"apps", "ControllerRevision", "", SystemMade},
	"daemonsets":                        {"apps", "DaemonSet", "ds", Workload},
	"deployments":                       {"apps", "Deployment", "deploy", Workload | Scalable},
	"replicasets":                       {"apps", "ReplicaSet", "rs", Managed | Scalable},
	"statefulsets":                      {"apps", "StatefulSet", "sts", Workload | Scalable},
	"selfsubjectreviews":                {"authentication.k8s.io", "SelfSubjectReview", "", ClusterScoped | Passing},
	"tokenreviews":                      {"authentication.k8s.io", "TokenReview", "", ClusterScoped | Passing},
	"localsubjectaccessreviews":         {"authorization.k8s.io", "LocalSubjectAccessReview", "", Passing},
	"selfsubjectaccessreviews":          {"authorization.k8s.io", "SelfSubjectAccessReview", "", ClusterScoped | Passing},
	"selfsubjectrulesreviews":           {"authorization.k8s.io", "SelfSubjectRulesReview", "", ClusterScoped | Passing},
	"subjectaccessreviews":              {"authorization.k8s.io", "SubjectAccessReview", "", ClusterScoped | Passing},
	"horizontalpodautoscalers":          {"autoscaling", "HorizontalPodAutoscaler", "hpa", 0},
	"cronjobs":                          {"batch", "CronJob", "cj", 0},
	"jobs":                              {"batch", "Job", "", Managed},
	"certificatesigningrequests":        {"certificates.k8s.io", "CertificateSigningRequest", "csr", ClusterScoped | SystemMade},
	"clustertrustbundles":               {"certificates.k8s.io", "ClusterTrustBundle", "", ClusterScoped},
	"leases":                            {"coordination.k8s.io", "Lease", "", Mirror | SystemMade},
	"endpointslices":                    {"discovery.k8s.io", "EndpointSlice", "", Mirror | SystemMade},
	"flowschemas":                       {"flowcontrol.apiserver.k8s.io", "FlowSchema", "", ClusterScoped},
	"prioritylevelconfigurations":       {"flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration", "", ClusterScoped},
	"ingressclasses":                    {"networking.k8s.io", "IngressClass", "", ClusterScoped},
	"ingresses":                         {"networking.k8s.io", "Ingress", "ing", 0},
	"ipaddresses":                       {"networking.k8s.io", "IPAddress", "ip", ClusterScoped | Mirror | SystemMade},
	"networkpolicies":                   {"networking.k8s.io", "NetworkPolicy", "netpol", 0},
	"servicecidrs":                      {"networking.k8s.io", "ServiceCIDR", "", ClusterScoped},
	"runtimeclasses":                    {"node.k8s.io", "RuntimeClass", "", ClusterScoped},
	"poddisruptionbudgets":              {"policy", "PodDisruptionBudget", "pdb", 0},
	"clusterrolebindings":               {"rbac.authorization.k8s.io", "ClusterRoleBinding", "", ClusterScoped},
	"clusterroles":                      {"rbac.authorization.k8s.io", "ClusterRole", "", ClusterScoped},
	"rolebindings":                      {"rbac.authorization.k8s.io", "RoleBinding", "", 0},
	"roles":                             {"rbac.authorization.k8s.io", "Role", "", 0},
	"deviceclasses":                     {"resource.k8s.io", "DeviceClass", "", ClusterScoped},
	"resourceclaims":                    {"resource.k8s.io", "ResourceClaim", "", 0},
	"resourceclaimtemplates":            {"resource.k8s.io", "ResourceClaimTemplate", "", 0},
	"resourceslices":                    {"resource.k8s.io", "ResourceSlice", "", ClusterScoped | SystemMade},
	"priorityclasses":                   {"scheduling.k8s.io", "PriorityClass", "pc", ClusterScoped},
	"csidrivers":                        {"storage.k8s.io", "CSIDriver", "", ClusterScoped},
	"csinodes":                          {"storage.k8s.io", "CSINode", "", ClusterScoped | Mirror | SystemMade},
	"csistoragecapacities":              {"storage.k8s.io", "CSIStorageCapacity", "", Mirror | SystemMade},
	"storageclasses":                    {"storage.k8s.io", "StorageClass", "sc", ClusterScoped},
	"volumeattachments":                 {"storage.k8s.io", "VolumeAttachment", "", ClusterScoped | Mirror | SystemMade},
	"volumeattributesclasses":           {"storage.k8s.io", "VolumeAttributesClass", "vac", ClusterScoped},
}

// aliasGroups serve resources of the table under a second group, or once did.
var aliasGroups = []string{"events.k8s.io", "extensions"}

// addOns has the few resources of well-known add-ons that have traits.
var addOns = map[Resource]Trait{
	{"metrics.k8s.io", "pods"}:        Passing,
	{"metrics.k8s.io", "nodes"}:       ClusterScoped | Passing,
	{"cilium.io", "ciliumendpoints"}:  Mirror | SystemMade,
	{"cilium.io", "ciliumidentities"}: ClusterScoped | Mirror | SystemMade,
	{"cilium.io", "ciliumnodes"}:      ClusterScoped | Mirror | SystemMade,
}

// The resources that code names often. BuiltIn gives any other.
var (
	APIServices     = BuiltIn("apiservices")
	Claims          = BuiltIn("persistentvolumeclaims")
	ClusterRoles    = BuiltIn("clusterroles")
	ConfigMaps      = BuiltIn("configmaps")
	CronJobs        = BuiltIn("cronjobs")
	DaemonSets      = BuiltIn("daemonsets")
	Definitions     = BuiltIn("customresourcedefinitions")
	Deployments     = BuiltIn("deployments")
	Endpoints       = BuiltIn("endpoints")
	Jobs            = BuiltIn("jobs")
	Namespaces      = BuiltIn("namespaces")
	Nodes           = BuiltIn("nodes")
	Pods            = BuiltIn("pods")
	ReplicaSets     = BuiltIn("replicasets")
	Secrets         = BuiltIn("secrets")
	ServiceAccounts = BuiltIn("serviceaccounts")
	Services        = BuiltIn("services")
	StatefulSets    = BuiltIn("statefulsets")
	Volumes         = BuiltIn("persistentvolumes")
)
