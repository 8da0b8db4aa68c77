//! The limits and layout of a machine, which only a new VM can be given.

use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

/// What only a new VM can be given.
#[derive(Clone, Default, Model)]
pub struct FixedHardware {
    /// How far `vcpu` can grow while the VM runs.
    #[arg(at_least = 1, conflicts_with(topology), key = "VCPU_MAX", on_change = Replace)]
    pub vcpu_max: Attr<i64>,
    /// How far `memory` can grow while the VM runs, in MB.
    #[arg(at_least = 1, key = "MEMORY_MAX", on_change = Replace)]
    pub memory_max: Attr<i64>,
    /// How its virtual CPUs are laid out. Sockets, cores and threads multiply to `vcpu`. Changing
    /// `cores` alone, along with `vcpu`, restarts the VM and does not replace it.
    #[block(max_items = 1, key = "TOPOLOGY", on_change = Replace)]
    pub topology: Attr<Vec<Topology>>,
    /// A virtual TPM.
    #[block(since = (7, 0, 1), max_items = 1, key = "TPM", on_change = Replace)]
    pub tpm: Attr<Vec<Tpm>>,
}

impl FixedHardware {
    /// Whether the topology differs from `prior` in nothing but its cores, which follow a resize.
    pub fn differs_in_cores_alone(&self, prior: &Self) -> bool {
        let ([before], [after]) = (prior.topology.items(), self.topology.items()) else {
            return false;
        };
        let rest = |layout: &Topology| {
            Topology {
                cores: Attr::Unset,
                ..layout.clone()
            }
            .to_value()
        };
        let is_whole = [before.sockets, before.cores, before.threads]
            .iter()
            .all(Attr::is_set);
        is_whole && !after.cores.is_unset() && rest(before) == rest(after)
    }

    /// Its new cores and `vcpu`, if a resize to the latter would not give the former.
    pub fn mismatch(&self, prior: &Self, vcpu: Attr<i64>) -> Option<(i64, i64)> {
        let (before, after) = (
            prior.topology.items().first()?,
            self.topology.items().first()?,
        );
        let (cores, vcpu) = (after.cores.value()?, vcpu.value()?);
        if before.cores == after.cores || after.threads_in_all()? == vcpu {
            return None;
        }
        Some((cores, vcpu))
    }

    pub fn validate(&self, capacity: &super::Capacity, diagnostics: &mut Diagnostics) {
        for (name, wanted, most) in [
            ("vcpu", capacity.vcpu, self.vcpu_max),
            ("memory", capacity.memory, self.memory_max),
        ] {
            if wanted
                .get()
                .zip(most.get())
                .is_some_and(|(wanted, most)| wanted > most)
            {
                diagnostics.push(Diagnostic::invalid(
                    name,
                    format!("It cannot be more than `{name}_max`."),
                ));
            }
        }
        let threads = self
            .topology
            .items()
            .first()
            .and_then(Topology::threads_in_all);
        if let Some((threads, vcpu)) = threads
            .zip(capacity.vcpu.value())
            .filter(|(threads, vcpu)| threads != vcpu)
        {
            let detail =
                format!("Sockets, cores and threads multiply to {threads}, but `vcpu` is {vcpu}.");
            diagnostics.push(Diagnostic::invalid(Path::from("topology").index(0), detail));
        }
    }
}

#[derive(Clone, Default, Model)]
pub struct Topology {
    /// How many sockets the guest sees.
    #[arg(at_least = 1, key = "SOCKETS", on_change = Update)]
    sockets: Attr<i64>,
    /// How many cores each socket has.
    #[arg(at_least = 1, key = "CORES", on_change = Update)]
    cores: Attr<i64>,
    /// How many threads each core has.
    #[arg(at_least = 1, key = "THREADS", on_change = Update)]
    threads: Attr<i64>,
    /// How virtual CPUs are pinned to the host's. By default, only administrators may set it.
    #[arg(ignore_case, one_of = &["NONE", "CORE", "THREAD", "SHARED"], key = "PIN_POLICY", on_change = Update)]
    pin_policy: Attr<String>,
    /// The size of the huge pages that back its memory, in MB.
    #[arg(at_least = 1, key = "HUGEPAGE_SIZE", on_change = Update)]
    hugepage_size: Attr<i64>,
    /// Whether other processes on the host may map its memory.
    #[arg(ignore_case, one_of = &["shared", "private"], key = "MEMORY_ACCESS", on_change = Update)]
    memory_access: Attr<String>,
}

impl Topology {
    fn threads_in_all(&self) -> Option<i64> {
        let mut counts = [self.sockets, self.cores, self.threads].into_iter();
        counts.try_fold(1_i64, |all, count| all.checked_mul(count.value()?))
    }
}

#[derive(Clone, Default, Model)]
pub struct Tpm {
    /// The interface that the guest sees.
    #[arg(required, one_of = &["tpm-tis", "tpm-crb"], key = "MODEL", on_change = Update)]
    model: Attr<String>,
}
