//! The machine that monitoring finds: that of OpenNebula's dummy driver, with room for thousands of VMs.

use crate::Version;
use crate::cloud::{Id, now};
use crate::compute::vm::HostUsage;
use crate::template::{Template, Vector};
use crate::xml::Xml;

/// In hundredths of a CPU.
pub const CPU: i64 = 400_000;
/// In KiB.
pub const MEMORY: i64 = 4_294_967_296;

const CPU_FEATURES: &str = "vme,ds,acpi,ss,ht,tm,pbe,dtes64,monitor,ds_cpl,vmx,smx,est,tm2,xtpr,pdcm,osxsave,f16c,\
    rdrand,arat,tsc_adjust,clflushopt,clwb,intel-pt,sha-ni,umip,pku,ospke,waitpkg,gfni,vaes,vpclmulqdq,\
    rdpid,movdiri,movdir64b,pks,fsrm,md-clear,serialize,arch-lbr,stibp,arch-capabilities,\
    core-capability,ssbd,avx-vnni,xsaveopt,xsavec,xgetbv1,xsaves,pdpe1gb,abm,invtsc,rdctl-no,ibrs-all,\
    skip-l1dfl-vmentry,mds-no,pschange-mc-no";
const CPU_MODELS: &str = "486 pentium pentium2 pentium3 pentiumpro coreduo n270 core2duo qemu32 kvm32 cpu64-rhel5 \
    cpu64-rhel6 kvm64 Conroe Penryn Nehalem Nehalem-IBRS Westmere Westmere-IBRS SandyBridge \
    SandyBridge-IBRS IvyBridge IvyBridge-IBRS SapphireRapids SapphireRapids-noTSX Opteron_G1";

const NUMA_NODES: u32 = 2;
const CORES_PER_NODE: u32 = 8;
const THREADS_PER_CORE: u32 = 4;

/// What monitoring writes into a host's template.
pub fn report(name: &str, version: Version) -> Template {
    let mut report = Template::from_iter([
        ("ARCH", "x86_64"),
        ("CPUSPEED", "3200"),
        ("HOSTNAME", name),
        ("HYPERVISOR", "dummy"),
        ("KVM_CPU_FEATURES", CPU_FEATURES),
        ("KVM_CPU_MODELS", CPU_MODELS),
        ("MODELNAME", "Dummy(R) Core @ 3.2GHz"),
    ]);
    if version >= Version::V7_4 {
        report.set("MEMORY_ENCRYPTION", "SEV");
        report.set("TOTALCPU", CPU);
        report.set("TOTALMEMORY", MEMORY);
    }
    report
}

/// The end of HOST_SHARE: disks, PCI devices and NUMA nodes, once they are known.
pub fn write(xml: &mut Xml, probed: bool, load: &HostUsage) {
    let disk = [
        ("DISK_USAGE", 0),
        ("FREE_DISK", 20480),
        ("MAX_DISK", 20480),
        ("USED_DISK", 9720),
    ];
    Vector::from_iter(disk.map(|(key, size)| (key, if probed { size } else { 0 })))
        .write(xml, "DATASTORES");
    xml.element("PCI_DEVICES", |xml| {
        if probed {
            for mut device in pci_devices() {
                let holder = load.pci.get(device.text("ADDRESS")).copied();
                device.set("VMID", holder.unwrap_or(-1)).write(xml, "PCI");
            }
        }
    });
    xml.element("NUMA_NODES", |xml| {
        if probed {
            for node in 0..NUMA_NODES {
                xml.element("NODE", |xml| write_node(xml, node));
            }
        }
    });
}

pub fn write_monitoring(xml: &mut Xml, host: Id, load: &HostUsage) {
    xml.text("TIMESTAMP", now()).text("ID", host);
    let capacity = [
        ("FREE_CPU", CPU - load.cpu),
        ("FREE_MEMORY", MEMORY - load.memory),
        ("USED_CPU", load.cpu),
        ("USED_MEMORY", load.memory),
    ];
    Vector::from_iter(capacity).write(xml, "CAPACITY");
    Vector::from_iter([("NETRX", 0), ("NETTX", 0)]).write(xml, "SYSTEM");
}

fn write_node(xml: &mut Xml, node: u32) {
    for core in node * CORES_PER_NODE..(node + 1) * CORES_PER_NODE {
        let threads = (0..THREADS_PER_CORE)
            .map(|thread| format!("{}:-1", core + thread * CORES_PER_NODE * NUMA_NODES));
        xml.element("CORE", |xml| {
            xml.cdata("CPUS", threads.collect::<Vec<_>>().join(","))
                .cdata("DEDICATED", "NO")
                .cdata("FREE", THREADS_PER_CORE)
                .cdata("ID", core);
        });
    }
    for size in [2048, 1_048_576] {
        Vector::from_iter([("PAGES", 1024), ("SIZE", size), ("USAGE", 0)]).write(xml, "HUGEPAGE");
    }
    xml.element("MEMORY", |xml| {
        _ = xml
            .cdata("DISTANCE", format_args!("{node} {}", 1 - node))
            .cdata("TOTAL", 8_388_608)
            .cdata("USAGE", 0)
    });
    xml.cdata("NODE_ID", node);
}

/// A device at `bus:slot.function`, with its vendor, model and class each as a code and a name.
fn device(
    (bus, slot, function): (u8, u8, u8),
    vendor: (&str, &str),
    model: (&str, &str),
    class: (&str, &str),
    more: &[(&str, &str)],
) -> Vector {
    let mut device = Vector::from_iter([
        ("DOMAIN", "0000"),
        ("IFNAME", "-"),
        ("NUMA_NODE", "0"),
        ("SRIOV", "no"),
    ]);
    device
        .set("BUS", format!("{bus:02x}"))
        .set("SLOT", format!("{slot:02x}"))
        .set("FUNCTION", function);
    device
        .set("ADDRESS", format!("0000:{bus:02x}:{slot:02x}:{function}"))
        .set("SHORT_ADDRESS", format!("{bus:02x}:{slot:02x}.{function}"));
    device.set("TYPE", format!("{}:{}:{}", vendor.0, model.0, class.0));
    for (key, (code, name)) in [("VENDOR", vendor), ("DEVICE", model), ("CLASS", class)] {
        device.set(key, code).set(&format!("{key}_NAME"), name);
    }
    device.merge(more.iter().copied().collect());
    device
}

fn pci_devices() -> impl Iterator<Item = Vector> {
    let (usb, ethernet, mellanox) = (
        ("0c03", "USB controller"),
        ("0200", "Ethernet controller"),
        ("15b3", "Mellanox Technologies"),
    );
    let sizes = [1, 2, 3, 4, 6, 8, 12, 16, 24, 48];
    let shapes = [('B', &sizes[..2]), ('Q', &sizes), ('A', &sizes)]
        .into_iter()
        .flat_map(|(series, sizes)| sizes.iter().map(move |size| format!("{size}{series}")));
    let profiles = (1145..)
        .zip(shapes)
        .map(|(id, shape)| format!("{id} (NVIDIA L40S-{shape})"))
        .collect::<Vec<_>>()
        .join(",");
    let fixed = [
        device(
            (2, 0, 0),
            ("10de", "NVIDIA Corporation"),
            ("0863", "C79 [GeForce 9400M]"),
            ("0302", "3D controller"),
            &[("NUMA_NODE", "1"), ("PROFILES", &profiles)],
        ),
        device(
            (0, 6, 0),
            ("1b21", "ASMedia Technology Inc."),
            ("0aa7", "MCP79 OHCI USB 1.1 Controller"),
            usb,
            &[("NUMA_NODE", "1")],
        ),
        device(
            (0, 6, 1),
            ("1022", "Advanced Micro Devices, Inc."),
            ("0aa9", "MCP79 EHCI USB 2.0 Controller"),
            usb,
            &[],
        ),
        device(
            (4, 0, 1),
            ("14e4", "Broadcom Inc. and subsidiaries"),
            ("165f", "NetXtreme BCM5720 Gigabit Ethernet PCIe"),
            ethernet,
            &[("IFNAME", "eno8403")],
        ),
    ];
    // Two ports, then their eight virtual functions each.
    let ports = (0..18).map(move |index| {
        let (slot, function) = (index / 8, index % 8);
        let (model, name, role): (_, _, &[_]) = match index {
            0 | 1 => (
                ("1015", "MT27710 Family [ConnectX-4 Lx]"),
                format!("pf{index}"),
                &[("SRIOV", "pf"), ("SRIOV_NUM", "8")],
            ),
            _ => (
                ("1016", "MT27710 Family [ConnectX-4 Lx Virtual Function]"),
                format!("vf{slot:02}{function}"),
                &[("SRIOV", "vf")],
            ),
        };
        let mut port = device((0x81, slot, function), mellanox, model, ethernet, role);
        port.set("IFNAME", name);
        port
    });
    fixed.into_iter().chain(ports)
}
