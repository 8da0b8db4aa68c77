# The names and the selector are CAPONE's, so that applying this replaces it in place.
apiVersion: v1
kind: Namespace
metadata:
  name: capone-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-opennebula
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capone-controller-manager
  namespace: capone-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-opennebula
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capone-manager-role
  labels:
    cluster.x-k8s.io/provider: infrastructure-opennebula
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [oneclusters, onemachines]
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [onemachinetemplates]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [oneclusters/status, onemachines/status, onemachinetemplates/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [list, watch]
  # It deletes none, but some API servers let only those who may do so give a Secret an owner.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capone-manager-rolebinding
  labels:
    cluster.x-k8s.io/provider: infrastructure-opennebula
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capone-manager-role
subjects:
  - kind: ServiceAccount
    name: capone-controller-manager
    namespace: capone-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capone-leader-election-role
  namespace: capone-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-opennebula
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capone-leader-election-rolebinding
  namespace: capone-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-opennebula
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capone-leader-election-role
subjects:
  - kind: ServiceAccount
    name: capone-controller-manager
    namespace: capone-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: capone-controller-manager
  namespace: capone-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-opennebula
spec:
  replicas: 1
  selector:
    matchLabels:
      cluster.x-k8s.io/provider: infrastructure-opennebula
      control-plane: controller-manager
  template:
    metadata:
      labels:
        cluster.x-k8s.io/provider: infrastructure-opennebula
        control-plane: controller-manager
    spec:
      serviceAccountName: capone-controller-manager
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: IMAGE
          command: [/manager]
          args:
            - --leader-elect
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8081
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8081
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
