apiVersion: v1
kind: Secret
metadata:
  name: "${CLUSTER_NAME}-opennebula"
  labels:
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
stringData:
  ONE_XMLRPC: "${ONE_XMLRPC}"
  # In a block, a password's quotes and backslashes stay as they are.
  ONE_AUTH: |-
    ${ONE_AUTH}
data:
  ONE_CA_CERT: ${ONE_CA_CERT_B64:=""}
---
# OpenNebula's cloud provider gives each Node its provider ID, and each Service its load balancer.
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  name: "${CLUSTER_NAME}-cloud-provider"
spec:
  strategy: Reconcile
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
  resources:
    - kind: Secret
      name: "${CLUSTER_NAME}-cloud-provider"
---
apiVersion: v1
kind: Secret
metadata:
  name: "${CLUSTER_NAME}-cloud-provider"
type: addons.cluster.x-k8s.io/resource-set
stringData:
  resources.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: {name: opennebula-cloud-provider, namespace: kube-system}
    stringData:
      config.yaml: |
        opennebula:
          endpoint:
            ONE_XMLRPC: "${ONE_XMLRPC}"
            ONE_AUTH: |-
              ${ONE_AUTH}
          virtualRouter: {templateName: "${ROUTER_TEMPLATE_NAME}"}
          publicNetwork: {name: "${PUBLIC_NETWORK_NAME}"}
          privateNetwork: {name: "${PRIVATE_NETWORK_NAME}"}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: opennebula-cloud-provider, namespace: kube-system}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: opennebula-cloud-provider}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: ServiceAccount, name: opennebula-cloud-provider, namespace: kube-system}]
    ---
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: opennebula-cloud-provider, namespace: kube-system}
    spec:
      selector:
        matchLabels: {app.kubernetes.io/name: opennebula-cloud-provider}
      template:
        metadata:
          labels: {app.kubernetes.io/name: opennebula-cloud-provider}
        spec:
          # It must run before any Node is initialized or has a pod network.
          hostNetwork: true
          tolerations: [{operator: Exists}]
          nodeSelector: {node-role.kubernetes.io/control-plane: ""}
          serviceAccountName: opennebula-cloud-provider
          volumes: [{name: config, secret: {secretName: opennebula-cloud-provider}}]
          containers:
            - name: cloud-provider
              image: "${CCM_IMG}"
              volumeMounts: [{name: config, mountPath: /config, readOnly: true}]
              command: [/opennebula-cloud-controller-manager]
              args:
                - --cloud-provider=opennebula
                - --cloud-config=/config/config.yaml
                - --cluster-name=${CLUSTER_NAME}
                - --controllers=cloud-node,cloud-node-lifecycle,service-lb-controller
