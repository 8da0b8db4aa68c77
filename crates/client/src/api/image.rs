//! Calls on images.

use crate::{Client, DatastoreId, ImageId, ImageType, Result, Template};

impl Client {
    /// Creates an image, which is locked until its driver has finished.
    pub async fn image_allocate(
        &self,
        template: &Template,
        datastore: DatastoreId,
    ) -> Result<ImageId> {
        let skip_capacity_check = false;
        self.write(
            "one.image.allocate",
            (template, datastore, skip_capacity_check),
        )
        .await
    }

    /// Copies an image, by default within its datastore.
    pub async fn image_clone(
        &self,
        id: ImageId,
        name: &str,
        datastore: Option<DatastoreId>,
    ) -> Result<ImageId> {
        self.write("one.image.clone", (id, name, datastore)).await
    }

    /// Enables or disables an image that no VM uses.
    pub async fn image_enable(&self, id: ImageId, enabled: bool) -> Result<()> {
        self.write_idempotent("one.image.enable", (id, enabled))
            .await
    }

    /// Sets whether VMs write to the image itself. No VM may be using it.
    pub async fn image_set_persistent(&self, id: ImageId, persistent: bool) -> Result<()> {
        self.write_idempotent("one.image.persistent", (id, persistent))
            .await
    }

    /// Changes what an image is for.
    pub async fn image_set_type(&self, id: ImageId, image_type: ImageType) -> Result<()> {
        self.write_idempotent("one.image.chtype", (id, image_type.name()))
            .await
    }

    /// Makes an image of each disk in a backup, and a VM template that uses them. Returns their IDs
    /// as the driver prints them, the template's first.
    ///
    /// `options` may have `NAME`, `INCREMENT_ID`, `DISK_ID`, `NO_IP` and `NO_NIC`.
    pub async fn image_restore(
        &self,
        backup: ImageId,
        datastore: DatastoreId,
        options: &Template,
    ) -> Result<String> {
        self.write("one.image.restore", (backup, datastore, options))
            .await
    }

    /// Deletes an image even if its driver fails.
    pub async fn image_force_delete(&self, id: ImageId) -> Result<()> {
        let force = true;
        self.write("one.image.delete", (id, force)).await
    }
}
