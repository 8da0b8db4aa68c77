//! Creating objects from typed specs. None of these calls is repeated after a lost reply: wrap it
//! in [`Client::once`].

use crate::{
    Client, ClusterId, CreateVmOptions, DatastoreId, HostId, HostSpec, ImageId, ImageSpec,
    InstantiateOptions, NetworkId, NetworkSpec, Result, Template, VmId, VmSpec, VmTemplateId,
};

impl Client {
    /// Creates a VM. It can wait for the scheduler, as [`vm_allocate`](Self::vm_allocate) does.
    pub async fn create_vm(&self, spec: &VmSpec, options: CreateVmOptions) -> Result<VmId> {
        self.vm_allocate(&spec.clone().into(), options.hold).await
    }

    /// Creates a VM from a template. Any disk in `overrides` replaces all of the template's, and so
    /// does any NIC or variable of the context.
    ///
    /// It can wait for the scheduler, as [`vm_allocate`](Self::vm_allocate) does.
    pub async fn instantiate(
        &self,
        template: VmTemplateId,
        overrides: &VmSpec,
        options: InstantiateOptions,
    ) -> Result<VmId> {
        let mut extra = Template::from(overrides.clone());
        let name = extra.get("NAME").unwrap_or_default().to_owned();
        extra.remove("NAME");
        self.template_instantiate(template, &name, options.hold, &extra, options.persistent)
            .await
    }

    /// Creates an image, which is locked until its driver has finished.
    pub async fn create_image(&self, spec: &ImageSpec, datastore: DatastoreId) -> Result<ImageId> {
        self.image_allocate(&spec.clone().into(), datastore).await
    }

    /// Creates a network in one cluster, by default cluster 0.
    pub async fn create_network(
        &self,
        spec: &NetworkSpec,
        cluster: Option<ClusterId>,
    ) -> Result<NetworkId> {
        self.network_allocate(&spec.clone().into(), cluster).await
    }

    /// Registers a host, which is in its `Init` state until it has reported.
    pub async fn create_host(&self, spec: &HostSpec) -> Result<HostId> {
        self.host_allocate(&spec.name, &spec.monitor, &spec.hypervisor, spec.cluster)
            .await
    }
}
