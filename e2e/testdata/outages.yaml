# What TestNextStepsRunAsPrinted breaks. No kubelet runs these pods, so no image is ever pulled.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: scaled}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: billing}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: held}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: zero}}
  - {apiVersion: v1, kind: Event, metadata: {name: evidence, namespace: zero}, involvedObject: {kind: Pod, name: web, namespace: zero}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: aws-auth, namespace: kube-system}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: invoices, namespace: billing, finalizers: [example.com/backup]}}
  - {apiVersion: v1, kind: Service, metadata: {name: front, namespace: shop}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Widget, plural: widgets}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
