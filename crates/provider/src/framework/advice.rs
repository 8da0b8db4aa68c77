//! What to do about each kind of error, in Terraform's words.

use opennebula_runtime::ErrorKind;

pub fn advice(kind: &ErrorKind) -> Option<String> {
    let advice = match kind {
        ErrorKind::Unreachable => {
            "Check the provider's `endpoint` and `flow_endpoint`, and that OpenNebula is running."
        }
        ErrorKind::TimedOut => {
            "If it only needs more time, raise the limit in the resource's `timeouts` block."
        }
        ErrorKind::Failed => {
            "The object's log in OpenNebula has the details. Mend the cause and apply again."
        }
        ErrorKind::Cancelled => "What was done so far is in the state. Apply again to finish.",
        ErrorKind::OutcomeUnknown => {
            "Look in OpenNebula for what the call would have made, and import it if it is there."
        }
        ErrorKind::Unauthenticated => {
            "Check the provider's `username` and `password`. A disabled user and an expired token give this error too."
        }
        ErrorKind::OverQuota => {
            "Free some of what the quota counts, or ask an administrator to raise it."
        }
        ErrorKind::Locked => {
            "Apply `lock = \"UNLOCK\"` to the locked object first, or ask whoever locked it."
        }
        ErrorKind::RestrictedAttribute => {
            "Only administrators may set that attribute. Leave it out, or have them put it in a template."
        }
        ErrorKind::Unauthorized => {
            "Ask an administrator for the permission. A locked object gives this error too."
        }
        ErrorKind::NotFound => "If it was removed after the plan was made, plan and apply again.",
        ErrorKind::NameTaken => "Choose another name, or import the object that has this one.",
        ErrorKind::NoLease => {
            "The address is taken, on hold or outside the network's ranges, or the network has no free address. If a range is added in the same apply, take `network_id` from that range's `virtual_network_id`, so that it comes first."
        }
        ErrorKind::WrongState { state: Some(state) } => {
            &format!("The server does not allow this while {state}. Resume or recover it first.")
        }
        ErrorKind::Unplaced => {
            "The scheduler has not placed it. Check `sched_requirements`, the hosts' free capacity, and that its networks and datastores share a cluster. If it only met the dispatch limit, other VMs came first: raise `timeouts`. To leave it waiting, set `pending = true`."
        }
        ErrorKind::ShutdownIgnored => {
            "If the guest ignores the request to shut down, set `hard_shutdown = true`."
        }
        ErrorKind::UnplugIgnored => {
            "Power the VM off and apply again, which `desired_state = \"poweroff\"` does in one step. No guest is asked while it is off. If you keep the device instead, power the VM off and on to be sure that the guest has it."
        }
        ErrorKind::PartlyResized => {
            "Powering the VM off mends that. Apply again with `desired_state = \"poweroff\"`, which resizes it while it is off."
        }
        ErrorKind::NotInEffect => {
            "A VM's log on the front-end has its driver's whole message. Mend the cause and apply again: the change stays in the plan until it is in effect."
        }
        ErrorKind::MayNotExtendTemplate => {
            "OpenNebula lets only users who may create templates add anything to one, and the provider always adds its marker. Ask an administrator for the right CREATE on TEMPLATE."
        }
        ErrorKind::UploadNotFetched => {
            "The front-end downloads the file from the machine that runs Terraform. Open a port for that and name it in the provider's `upload_listen`. Behind NAT or a tunnel, set `upload_address` too."
        }
        ErrorKind::WouldDropSnapshots => {
            "Set `discard_snapshots = true` if they can go, or restore into new images with `opennebula_backup_restore`."
        }
        ErrorKind::NeedsRecovery => "Recover it in OpenNebula first.",
        ErrorKind::UnsavedDisks(id) => &format!(
            "The VM stays, since its host may have the only current copy. Mend the cause, run `onevm recover --retry {id}`, and try again. To give the data up, run `onevm recover --delete {id}`."
        ),
        ErrorKind::NotEnded => {
            "Mend the host and try again. To remove it from OpenNebula regardless, apply `recover_delete = true` first."
        }
        ErrorKind::NotEndedWithUnsavedDisks(id) => &format!(
            "Mend the host and try again. To give their data up, run `onevm recover --delete {id}`."
        ),
        _ => return None,
    };
    Some(advice.to_owned())
}
