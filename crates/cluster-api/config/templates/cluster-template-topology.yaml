apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
  labels:
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: ["${POD_CIDR:=10.244.0.0/16}"]
  topology:
    classRef:
      name: opennebula
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
    workers:
      machineDeployments:
        - {class: worker, name: workers, replicas: ${WORKER_MACHINE_COUNT}}
    variables:
      - {name: publicNetwork, value: "${PUBLIC_NETWORK_NAME}"}
      - {name: privateNetwork, value: "${PRIVATE_NETWORK_NAME}"}
      - {name: routerTemplate, value: "${ROUTER_TEMPLATE_NAME}"}
      - {name: nodeTemplate, value: "${NODE_TEMPLATE_NAME}"}
