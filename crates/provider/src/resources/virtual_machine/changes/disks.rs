//! The steps for disks. What can fail comes before what cannot be undone.

use opennebula_client::Vector;
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::Power;
use opennebula_runtime::vm::device::{DeviceKind, describe, holds_own_data, id_of};

use super::checks::REPLACE;
use super::observed::Observed;
use super::step::{Action, Attach, Cost, Loss, Owner, Step};
use super::{Draft, checks, reattach};
use crate::framework::Failure;
use crate::resources::virtual_machine::devices::assignment::{Assignment, BlockPlan, Kept};
use crate::resources::virtual_machine::devices::kind::BlockKind;
use crate::resources::virtual_machine::devices::matching::{Device, Origin};

const KIND: DeviceKind = DeviceKind::Disk;
const NEW_DISK: &str = "To get a new disk in its place, apply once without its block and then with it. To get a new VM, use `apply -replace=ADDRESS`, or set `on_disk_change = \"recreate\"`.";

struct DiskSteps<'a> {
    disks: &'a Assignment,
    observed: &'a Observed,
    draft: &'a mut Draft,
    /// The disks that have been detached so far.
    freed: Vec<Vector>,
    /// The targets of those that have been attached so far.
    targets: Vec<String>,
}

pub fn draft(disks: &Assignment, observed: &Observed, draft: &mut Draft) {
    let mut steps = DiskSteps {
        disks,
        observed,
        draft,
        freed: Vec::new(),
        targets: Vec::new(),
    };
    let mut new = Vec::new();
    for (index, (block, outcome)) in disks.blocks.iter().enumerate() {
        match outcome {
            BlockPlan::Keeps(kept) if kept.is_reattached() => {
                steps.attach_again(index, &block.wanted, kept)
            }
            BlockPlan::New | BlockPlan::Undecided if !block.unknown.is_empty() => {
                steps.expect_attach(index, &block.wanted)
            }
            BlockPlan::New => new.push((Owner::Block(index), &block.wanted)),
            _ => {}
        }
    }
    new.extend(disks.missing.iter().map(|disk| (Owner::Template, disk)));
    let (swaps, additions): (Vec<_>, Vec<_>) = new
        .into_iter()
        .partition(|(owner, wanted)| steps.in_the_way(*owner, wanted).is_some());
    for (owner, wanted) in additions {
        steps.attach(owner, wanted, wanted.clone());
    }
    for (index, block, kept) in disks.kept() {
        steps.resize(index, &block.wanted, kept);
    }
    for (owner, wanted) in swaps {
        steps.swap(owner, wanted);
    }
    for device in &disks.leaving {
        if !steps.freed.contains(&device.held) {
            let step = steps.plug(Action::Detach {
                held: device.held.clone(),
                put_back: None,
            });
            steps
                .draft
                .last
                .push(step.costing(Cost::of_detach(&device.held, true)));
        }
    }
}

pub fn grow(block: usize, disk: u32, size: u64, observed: &Observed) -> Step {
    let states = &[Power::Running, Power::Poweroff, Power::Undeployed];
    for_driver(
        Step::new(Action::Grow { block, disk, size }, states),
        observed,
    )
}

fn for_driver(step: Step, observed: &Observed) -> Step {
    if observed.driver.changes_disks_live {
        return step;
    }
    step.only_while_off("LXC changes disks only while the container is off")
}

impl<'a> DiskSteps<'a> {
    fn plug(&mut self, action: Action) -> Step {
        if self.observed.vm.contains("VROUTER_ID") {
            let reason = "The server cannot attach or detach the disks of a router's VM.";
            self.draft
                .refuse(Failure::new(reason).advise(REPLACE).at("disk"));
        }
        for_driver(Step::new(action, Step::ON_A_HOST), self.observed)
    }

    /// A disk whose values are not all known. It is checked when Terraform plans again, at apply.
    fn expect_attach(&mut self, block: usize, wanted: &Vector) {
        if matches!(self.disks.blocks[block].1, BlockPlan::New) {
            let step = self.plug(Action::Attach(Attach {
                owner: Owner::Block(block),
                request: wanted.clone(),
                grow_to: None,
                succeeds: Vec::new(),
            }));
            self.draft.steps.push(step);
        }
    }

    fn attach_again(&mut self, block: usize, wanted: &Vector, kept: &Kept) {
        let (held, arguments) = (&kept.device.held, &kept.difference.tuning);
        let (disk, arguments) = (
            describe(held),
            listed(arguments.iter().map(|it| format!("`{it}`"))),
        );
        if holds_own_data(held) {
            let reason = format!(
                "{arguments} can change only by attaching {disk} again, which would lose its data: it is not persistent."
            );
            let advice = format!("Undo the change to keep the data. {NEW_DISK}");
            return self
                .draft
                .refuse(Failure::new(reason).advise(advice).at(KIND.path(block)));
        }
        let text = format!(
            "It detaches {disk} and attaches it again, to change {arguments}. Its data stays in its image."
        );
        self.detach_first(&kept.device, Cost::new(Loss::Device, text));
        let mut request = reattach::request(&kept.device, wanted, self.observed);
        if wanted.get("TARGET").is_none()
            && request.get("TARGET").is_some_and(|it| self.is_named(it))
        {
            request.remove("TARGET");
        }
        // On `local` storage the image's record keeps its first size, and anything less than the
        // disk's own would cut the file short.
        let size = wanted.parsed::<u64>("SIZE").max(held.parsed("SIZE"));
        request.extend(size.map(|size| ("SIZE", size)));
        match self.holder_of_target(&request) {
            Some(old) if !holds_own_data(&old.held) => {
                self.detach_first(old, Cost::of_detach(&old.held, true))
            }
            _ => {}
        }
        self.attach(Owner::Block(block), wanted, request);
    }

    fn detach_first(&mut self, device: &Device, cost: Cost) {
        let held = device.held.clone();
        let put_back = match holds_own_data(&held) {
            true => None,
            false => Some(reattach::put_back(device, self.observed)),
        };
        self.freed.push(held.clone());
        let step = self.plug(Action::Detach { held, put_back });
        self.draft.steps.push(step.costing(cost));
    }

    fn attach(&mut self, owner: Owner, wanted: &Vector, mut request: Vector) {
        let grow_to = self.observed.catalog.defer_size(&mut request);
        self.avoid_named_targets(&mut request);
        let checked =
            checks::attachable(&request, wanted, &self.freed, self.observed).and_then(|()| {
                let target = self.target(&request);
                target.map_or(Ok(()), |it| {
                    checks::target_is_free(&it, &self.freed, self.observed)
                })
            });
        self.draft.check_attach(owner, KIND, checked);
        let succeeds = self.freed.clone();
        let step = self.plug(Action::Attach(Attach {
            owner,
            request,
            grow_to,
            succeeds,
        }));
        self.draft.steps.push(step);
    }

    /// Whether a block, or a device that the template is to get back, gives this target.
    fn is_named(&self, target: &str) -> bool {
        let blocks = self.disks.blocks.iter().map(|(block, _)| &block.wanted);
        let mut all = blocks.chain(&self.disks.missing);
        all.any(|wanted| wanted.get("TARGET") == Some(target))
    }

    /// The server gives a disk the lowest free target, even if a later one needs that.
    fn avoid_named_targets(&mut self, request: &mut Vector) {
        if let Some(target) = self.target(request) {
            return self.targets.push(target);
        }
        let image = self.observed.catalog.found_image(request);
        let bus = request
            .get("DEV_PREFIX")
            .or(image.and_then(|it| it.template.get("DEV_PREFIX")));
        let is_free = |it: &String| {
            !self.targets.contains(it)
                && checks::target_is_free(it, &self.freed, self.observed).is_ok()
        };
        let all = ('a'..='z').map(|letter| format!("{}{letter}", bus.unwrap_or("sd")));
        let free: Vec<_> = all.filter(is_free).collect();
        if let Some(target) = free.iter().find(|it| !self.is_named(it)) {
            if free.first() != Some(target) {
                request.set("TARGET", target);
            }
            self.targets.push(target.clone());
        }
    }

    /// The target that a request asks for, by itself or through its image.
    fn target(&self, request: &Vector) -> Option<String> {
        let image = self.observed.catalog.found_image(request);
        let target = request
            .get("TARGET")
            .or(image.and_then(|it| it.template.get("TARGET")));
        target.map(str::to_owned)
    }

    fn leaving(&self) -> impl Iterator<Item = &'a Device> {
        let leaving = self.disks.leaving.iter();
        leaving.filter(|device| !self.freed.contains(&device.held))
    }

    fn holder_of_target(&self, request: &Vector) -> Option<&'a Device> {
        let target = self.target(request)?;
        self.leaving()
            .find(|old| old.held.get("TARGET") == Some(&target))
    }

    /// The leaving disk whose place a new one needs: its target, or that of the VM's first disk,
    /// from which the VM boots. The server gives a new disk the lowest free target.
    fn in_the_way(&self, owner: Owner, wanted: &Vector) -> Option<&'a Device> {
        if self.target(wanted).is_some() {
            return self.holder_of_target(wanted);
        }
        let mut blocks = self.disks.blocks.iter();
        let is_first = match owner {
            Owner::Block(index) => blocks.position(|(block, _)| !block.is_blank) == Some(index),
            _ => self.disks.missing.first() == Some(wanted),
        };
        let targets = self
            .observed
            .vm
            .vectors("DISK")
            .map(|disk| disk.get("TARGET"));
        let first = targets.min_by_key(|target| target.map(|it| (it.len(), it.get(2..))))?;
        self.leaving().find(|old| {
            is_first
                && old.held.get("TARGET") == first
                && !first.is_some_and(|it| self.is_named(it))
        })
    }

    fn swap(&mut self, owner: Owner, wanted: &Vector) {
        if let Some(old) = self.in_the_way(owner, wanted) {
            if holds_own_data(&old.held) {
                let mut request = wanted.clone();
                self.observed.catalog.defer_size(&mut request);
                request.remove("TARGET");
                if self.target(&request).is_some() {
                    request.set("TARGET", self.spare_target(&old.held));
                }
                let step = self.plug(Action::Try { owner, request });
                self.draft.steps.push(step);
            }
            self.detach_first(old, Cost::of_detach(&old.held, true));
        }
        self.attach(owner, wanted, wanted.clone());
    }

    /// A free target on the bus of `disk`, for an image that insists on a taken one.
    fn spare_target(&self, disk: &Vector) -> String {
        let bus = disk
            .get("TARGET")
            .and_then(|it| it.get(..2))
            .unwrap_or("sd");
        let mut targets = ('a'..='z').rev().map(|letter| format!("{bus}{letter}"));
        let is_free = |it: &String| checks::target_is_free(it, &[], self.observed).is_ok();
        targets.find(is_free).unwrap_or_default()
    }

    fn resize(&mut self, block: usize, wanted: &Vector, kept: &Kept) {
        let Device {
            held,
            written,
            origin,
            ..
        } = &kept.device;
        let size = wanted.parsed::<u64>("SIZE");
        if kept.difference.shrinks {
            let (size, disk) = (size.unwrap_or_default(), describe(held));
            // That provider does not record every size, so this disk may have been grown by hand.
            if *origin == Origin::Official
                && written.get("SIZE").is_none()
                && self.observed.has_grown_a_disk
            {
                let text = format!(
                    "It leaves {disk} larger than its `size` of {size} MB, since a disk cannot shrink."
                );
                return self.draft.remarks.push(Cost::new(Loss::Nothing, text));
            }
            let reason =
                format!("A disk cannot shrink, and the configuration asks {size} MB of {disk}.");
            let advice = "Set `size` to at least what it has. For a new, smaller disk, apply once without the block, which loses this one's data.";
            let path = KIND.path(block).attribute("size");
            return self
                .draft
                .refuse(Failure::new(reason).advise(advice).at(path));
        }
        if kept.difference.may_retune && !kept.is_reattached() {
            let text = match holds_own_data(held) {
                true => format!(
                    "A setting of {} is not known yet. If it changes, the apply fails, since that would lose the disk's data.",
                    describe(held)
                ),
                false => format!(
                    "It may detach {} and attach it again, depending on values that are not known yet.",
                    describe(held)
                ),
            };
            self.draft.remarks.push(Cost::new(Loss::Nothing, text));
        }
        if let (Some(disk), Some(size)) = (id_of(held), size)
            && kept.difference.edits.contains(&"SIZE")
            && !kept.is_reattached()
        {
            self.draft
                .steps
                .push(grow(block, disk, size, self.observed));
        }
    }
}
