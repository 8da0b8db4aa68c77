apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: opennebula
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: ONEClusterTemplate, name: opennebula}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: opennebula}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: ONEMachineTemplate, name: opennebula}
  workers:
    machineDeployments:
      - class: worker
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: opennebula}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: ONEMachineTemplate, name: opennebula}
  variables:
    - {name: publicNetwork, required: true, schema: {openAPIV3Schema: {type: string}}}
    - {name: privateNetwork, required: true, schema: {openAPIV3Schema: {type: string}}}
    - {name: routerTemplate, required: true, schema: {openAPIV3Schema: {type: string}}}
    - {name: nodeTemplate, required: true, schema: {openAPIV3Schema: {type: string}}}
  patches:
    - name: cluster
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: ONEClusterTemplate
            matchResources: {infrastructureCluster: true}
          jsonPatches:
            - {op: replace, path: /spec/template/spec/secretName, valueFrom: {template: "{{ .builtin.cluster.name }}-opennebula"}}
            - {op: replace, path: /spec/template/spec/publicNetwork/name, valueFrom: {variable: publicNetwork}}
            - {op: replace, path: /spec/template/spec/privateNetwork/name, valueFrom: {variable: privateNetwork}}
            - {op: replace, path: /spec/template/spec/virtualRouter/templateName, valueFrom: {variable: routerTemplate}}
    - name: machines
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: ONEMachineTemplate
            matchResources: {controlPlane: true, machineDeploymentClass: {names: [worker]}}
          jsonPatches:
            - {op: replace, path: /spec/template/spec/templateName, valueFrom: {variable: nodeTemplate}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: ONEClusterTemplate
metadata:
  name: opennebula
spec:
  template:
    spec:
      secretName: patched
      publicNetwork: {name: patched}
      privateNetwork: {name: patched}
      virtualRouter: {templateName: patched}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: ONEMachineTemplate
metadata:
  name: opennebula
spec:
  template:
    spec:
      templateName: patched
      vcpu: 2
      memory: 4096
      context:
        SET_HOSTNAME: $$NAME
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: opennebula
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          apiServer:
            extraArgs: [{name: kubelet-preferred-address-types, value: InternalIP}]
          controllerManager:
            extraArgs: [{name: cloud-provider, value: external}]
        initConfiguration:
          nodeRegistration:
            kubeletExtraArgs: [{name: cloud-provider, value: external}]
        joinConfiguration:
          nodeRegistration:
            kubeletExtraArgs: [{name: cloud-provider, value: external}]
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: opennebula
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: [{name: cloud-provider, value: external}]
