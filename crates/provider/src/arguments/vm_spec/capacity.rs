//! CPUs and memory.

use tfplugin::{Attr, Model};

#[derive(Clone, Default, PartialEq, Model)]
pub struct Capacity {
    /// Its share of the host's CPUs, where 1 is one whole CPU. A running VM gets a new share when it is next powered on.
    #[arg(server_default, at_least = 0, key = "CPU", on_change = Restart)]
    pub cpu: Attr<f64>,
    /// How many CPUs the guest sees.
    #[arg(server_default, at_least = 1, key = "VCPU", on_change = Restart)]
    pub vcpu: Attr<i64>,
    /// Its memory in MB. A change within `memory_max` moves a balloon, which needs a driver in the guest.
    #[arg(server_default, at_least = 1, key = "MEMORY", on_change = Restart)]
    pub memory: Attr<i64>,
}
