//! From the configuration to the state: which block keeps which device.

use opennebula_client::Vector;
use tfplugin::{Attr, Diagnostic, Diagnostics, Object, Path};

use super::fit::{Device, Fit, SHRINK, Wish};
use super::observe::{Located, duplicate_warnings, locate, with_outputs};
use super::{Kind, Lists, describe, differ, id_of};
use crate::cloud::Job;
use crate::failure::{Failure, Result};
use crate::shared::{checks, codec, pairing};
use crate::virtual_machine::launch;
use crate::virtual_machine::power::Vm;

/// What a plan does to one kind of device.
#[derive(Default)]
pub struct Outlook {
    /// The devices that will be detached, or may be.
    pub leaving: Vec<u32>,
    /// The blocks that will be attached.
    pub new: Vec<usize>,
    /// Whether anything is attached or detached.
    pub plugs: bool,
    /// Whether anything changes in place.
    pub edits: bool,
    /// Whether that includes a size.
    pub resizes: bool,
    /// Whether unknown values may change the outcome.
    pub is_open: bool,
    pub warnings: Diagnostics,
}

/// Plans the outputs of the three lists. A device whose parent is leaving in `parents` goes with it.
pub async fn plan<K: Kind>(
    job: &Job<'_>,
    vm: &Vm,
    prior: &K,
    planned: &mut K,
    parents: &Outlook,
    keeps_order: bool,
) -> Result<Outlook> {
    let is_orphan = |device: &Vector| {
        device
            .parsed("PARENT_ID")
            .is_some_and(|parent| parents.leaving.contains(&parent))
    };
    if !differ(prior, planned) && !vm.template.vectors(K::VECTOR).any(is_orphan) {
        return Ok(Outlook::default());
    }
    let is_unclaimed = job.cx.is_unclaimed;
    let Located {
        blocks: own,
        mut inherited,
        mut unmanaged,
    } = locate(vm, prior);
    let written = prior
        .lists()
        .blocks
        .items()
        .iter()
        .map(|block| Some(codec::encode_vector(K::VECTOR, block)));
    let mut devices: Vec<_> = own
        .into_iter()
        .zip(written)
        .filter_map(|(held, written)| {
            Some(Device {
                held: held?,
                written,
            })
        })
        .collect();
    let blocks = planned.lists().blocks.clone();
    if !prior.lists().blocks.is_set() && !blocks.is_unset() {
        // The first block replaces the template's list, as it would on a new VM.
        devices.extend(inherited.drain(..).map(|held| Device {
            held,
            written: None,
        }));
    }
    if blocks.is_unknown() {
        forget(planned);
        let leaving = devices
            .iter()
            .filter_map(|device| id_of::<K>(device.held))
            .collect();
        return Ok(Outlook {
            leaving,
            is_open: true,
            ..Outlook::default()
        });
    }
    inherited.retain(|device| !is_orphan(device));
    unmanaged.retain(|device| !is_orphan(device));

    let wishes: Vec<_> = blocks.items().iter().map(Wish::of::<K>).collect();
    let fit = |block: usize, device: &Device| match wishes[block].fit::<K>(device, is_unclaimed) {
        _ if K::is_blank(&blocks.items()[block]) => Fit::No,
        Fit::Yes(_) if is_orphan(device.held) && parents.is_open => Fit::Maybe,
        _ if is_orphan(device.held) && !parents.is_open => Fit::No,
        fit => fit,
    };
    let fits: Vec<Vec<_>> = (0..wishes.len())
        .map(|block| devices.iter().map(|device| fit(block, device)).collect())
        .collect();
    let mut pairs = pairing::pair(wishes.len(), devices.len(), |block, device| {
        fits[block][device].cost()
    });
    let mut is_settled = settled::<K>(&wishes, &fits, &pairs);
    if keeps_order {
        keep_order::<K>(&devices, &mut pairs, &mut is_settled);
    }
    let mut outlook = Outlook {
        is_open: parents.is_open || is_settled.contains(&false),
        ..Outlook::default()
    };

    let mut kept: Vec<Option<&Vector>> = pairs
        .iter()
        .map(|place| place.map(|place| devices[place].held))
        .collect();
    if !outlook.is_open {
        adopt::<K>(
            vm,
            &wishes,
            blocks.items(),
            &mut kept,
            &mut unmanaged,
            &mut outlook.warnings,
        );
    }
    let mut left: Vec<_> = (0..devices.len())
        .filter(|place| !pairs.contains(&Some(*place)))
        .map(|place| devices[place].held)
        .collect();
    let mut is_restocked = false;
    if is_unclaimed {
        outlook
            .warnings
            .extend(left.iter().map(|device| release_warning::<K>(vm, device)));
        unmanaged.append(&mut left);
        unmanaged.sort_by_key(|device| id_of::<K>(device));
    } else if blocks.is_unset() && prior.lists().blocks.is_set() && inherited.is_empty() {
        let missing;
        (inherited, missing) = restore::<K>(job, vm, &left).await?;
        left.retain(|device| !inherited.contains(device));
        is_restocked = !missing.is_empty();
    }
    outlook.warnings.extend(
        left.iter()
            .map(|device| detach_warning::<K>(vm, device, outlook.is_open)),
    );
    outlook.leaving = left
        .iter()
        .filter_map(|device| id_of::<K>(device))
        .collect();
    outlook.plugs = is_restocked || (!left.is_empty() && !outlook.is_open);

    let lists = planned.lists_mut();
    for (index, block) in lists.blocks.items_mut().iter_mut().enumerate() {
        let (wish, none) = (&wishes[index], Vector::new(K::VECTOR));
        let Some(held) = kept[index].filter(|_| is_settled[index]) else {
            let is_blank = K::is_blank(block);
            outlook
                .new
                .extend((!is_blank && is_settled[index]).then_some(index));
            *block = with_outputs::<K>(block, &none, |_| !is_blank);
            continue;
        };
        if pairs[index]
            .and_then(|place| fits[index][place].cost())
            .is_some_and(|cost| cost >= SHRINK)
        {
            return Err(shrink::<K>(&Path::from(K::BLOCK).index(index), wish, held));
        }
        let written = pairs[index]
            .and_then(|place| devices[place].written.as_ref())
            .unwrap_or(&none);
        let will_change = |key: &str| wish.edits::<K>(key, held, written);
        outlook.resizes |= will_change("SIZE");
        outlook.edits |= codec::arguments(K::Block::schema()).any(|(key, _)| will_change(key));
        *block = with_outputs::<K>(block, held, will_change);
    }
    outlook.plugs |= !outlook.new.is_empty();
    let entries = |devices: &[&Vector]| devices.iter().copied().map(codec::decode_vector).collect();
    *lists.inherited =
        if is_restocked || (parents.is_open && lists.inherited.items().len() > inherited.len()) {
            Attr::Unknown
        } else {
            entries(&inherited)
        };
    let may_move = outlook.is_open && (is_unclaimed || !lists.unmanaged.items().is_empty());
    *lists.unmanaged = if may_move {
        Attr::Unknown
    } else {
        entries(&unmanaged)
    };
    Ok(outlook)
}

/// For each block, whether its pairing stands whatever the unknown values turn out to be.
/// Terraform plans again at apply, and whatever was known the first time must not change.
fn settled<K: Kind>(wishes: &[Wish], fits: &[Vec<Fit>], pairs: &[Option<usize>]) -> Vec<bool> {
    let options = |block: usize| fits[block].iter().filter(|fit| **fit != Fit::No).count();
    let is_sure = |block: usize| {
        let has_one_option = options(block) == usize::from(pairs[block].is_some());
        !fits[block].contains(&Fit::Maybe) && (wishes[block].unknown.is_empty() || has_one_option)
    };
    let mut is_settled: Vec<_> = (0..wishes.len()).map(is_sure).collect();
    // A block whose values are unknown may adopt a device, too.
    for block in (0..wishes.len())
        .filter(|block| pairs[*block].is_none() && !wishes[*block].unknown.is_empty())
    {
        is_settled[block] = false;
    }
    loop {
        let is_contested = |block: &usize| {
            let Some(place) = pairs[*block] else {
                return options(*block) > 0 && is_settled.contains(&false);
            };
            let has_spare = (0..fits[*block].len())
                .any(|other| fits[*block][other] != Fit::No && !pairs.contains(&Some(other)));
            let mut rivals = (0..wishes.len())
                .filter(|rival| !is_settled[*rival] && fits[*rival][place] != Fit::No);
            rivals.any(|rival| {
                rival < *block
                    || has_spare
                    || wishes[rival].is_particular::<K>()
                    || !fits[*block][place].is_perfect()
            })
        };
        match (0..wishes.len())
            .filter(|block| is_settled[*block])
            .find(is_contested)
        {
            Some(block) => is_settled[block] = false,
            None => return is_settled,
        }
    }
}

/// Unpairs every block from the first whose device would be out of order.
fn keep_order<K: Kind>(devices: &[Device], pairs: &mut [Option<usize>], is_settled: &mut [bool]) {
    let ids: Vec<_> = pairs
        .iter()
        .map(|place| id_of::<K>(devices[(*place)?].held))
        .collect();
    let in_order = (0..ids.len())
        .take_while(|block| ids[*block].is_some() && (*block == 0 || ids[block - 1] < ids[*block]))
        .count();
    pairs[in_order..].fill(None);
    let sure = is_settled
        .iter()
        .take_while(|is_settled| **is_settled)
        .count();
    is_settled[sure..].fill(false);
}

/// Gives each block that has no device one of nobody's that matches it.
fn adopt<'a, K: Kind>(
    vm: &Vm,
    wishes: &[Wish],
    blocks: &[K::Block],
    kept: &mut [Option<&'a Vector>],
    unmanaged: &mut Vec<&'a Vector>,
    warnings: &mut Diagnostics,
) {
    let cost = |block: usize, device: usize| {
        wishes[block]
            .adoption::<K>(unmanaged[device])
            .filter(|_| kept[block].is_none() && !K::is_blank(&blocks[block]))
    };
    for (block, place) in pairing::pair(wishes.len(), unmanaged.len(), cost)
        .into_iter()
        .enumerate()
    {
        let Some(device) = place.map(|place| unmanaged[place]) else {
            continue;
        };
        kept[block] = Some(device);
        let (path, device) = (Path::from(K::BLOCK).index(block), describe::<K>(device));
        let detail = format!(
            "It is attached to {vm} already and matches the block, so no other is attached. From now on, removing the block detaches it."
        );
        warnings.push(Diagnostic::warning(format!("{path} adopts {device}"), detail).at(path));
    }
    let is_kept = |device: &&Vector| kept.contains(&Some(device));
    let (adopted, others): (Vec<_>, _) = unmanaged.iter().copied().partition(is_kept);
    warnings.extend(duplicate_warnings::<K>(vm, &adopted, &others));
    *unmanaged = others;
}

/// With the last block gone, the template's devices apply again. Returns those of `devices` that
/// stand for one of them, and those of the template's that must be attached.
pub async fn restore<'a, K: Kind>(
    job: &Job<'_>,
    vm: &Vm,
    devices: &[&'a Vector],
) -> Result<(Vec<&'a Vector>, Vec<Vector>)> {
    let source = launch::source(job, vm).await?;
    let mut wanted = Vec::new();
    for device in source.vectors(K::VECTOR) {
        wanted.push((
            device,
            device.parsed(K::SOURCE).or(K::resolve(job, device).await?),
        ));
    }
    let is_automatic = |device: &Vector| {
        device
            .get("NETWORK_MODE")
            .is_some_and(|mode| mode.eq_ignore_ascii_case("auto"))
    };
    let stands_for = |want: usize, held: usize| {
        let ((want, source), held) = (wanted[want], devices[held]);
        let has_its_address = ["IP", "IP6", "MAC"].into_iter().all(|key| {
            want.get(key).is_none_or(|address| {
                (held.get(key)).is_some_and(|held| {
                    checks::same_ip(held, address) || held.eq_ignore_ascii_case(address)
                })
            })
        });
        ((source == held.parsed(K::SOURCE) || is_automatic(want)) && has_its_address).then_some(0)
    };
    let pairs = pairing::pair(wanted.len(), devices.len(), stands_for);
    let missing = wanted
        .iter()
        .zip(&pairs)
        .filter(|((device, _), place)| place.is_none() && !is_automatic(device));
    Ok((
        pairs
            .iter()
            .flatten()
            .map(|place| devices[*place])
            .collect(),
        missing.map(|((device, _), _)| (*device).clone()).collect(),
    ))
}

/// Makes every output unknown.
pub fn forget<K: Kind>(planned: &mut K) {
    let Lists {
        blocks,
        inherited,
        unmanaged,
    } = planned.lists_mut();
    blocks
        .items_mut()
        .iter_mut()
        .for_each(|block| *block = with_outputs::<K>(block, &Vector::new(K::VECTOR), |_| true));
    (*inherited, *unmanaged) = (Attr::Unknown, Attr::Unknown);
}

/// Makes unknown what deployment decides: volatile disks' drivers, and the networks that the scheduler chooses.
pub fn forget_deployment<K: Kind>(planned: &mut K) {
    for block in planned
        .lists_mut()
        .blocks
        .items_mut()
        .iter_mut()
        .filter(|block| !K::is_blank(block))
    {
        let held = codec::outputs(K::VECTOR, block);
        if held.get(K::ID).is_some()
            && codec::encode_vector(K::VECTOR, block)
                .get(K::SOURCE)
                .is_none()
        {
            *block = with_outputs::<K>(block, &held, |key| {
                key != K::ID && key != crate::shared::marker::KEY
            });
        }
    }
}

pub fn shrink<K: Kind>(block: &Path, wish: &Wish, held: &Vector) -> Failure {
    let wanted = wish.wanted.get("SIZE").unwrap_or_default();
    Failure::new(format!("A disk cannot shrink, and the configuration asks {wanted} MB of {}.", describe::<K>(held)))
        .advise("Set `size` to at least what it has. For a new, smaller disk, apply once without the block, which loses this one's data.")
        .at(block.attribute("size"))
}

fn detach_warning<K: Kind>(vm: &Vm, device: &Vector, is_open: bool) -> Diagnostic {
    let verb = if is_open { "may detach" } else { "detaches" };
    let detail = format!(
        "No `{}` block asks for it as it is, and it cannot be changed in place to match one. {}",
        K::BLOCK,
        K::LOSS
    );
    Diagnostic::warning(
        format!("This plan {verb} {} from {vm}", describe::<K>(device)),
        detail,
    )
}

fn release_warning<K: Kind>(vm: &Vm, device: &Vector) -> Diagnostic {
    let detail = format!(
        "No block matches it, so it moves to `unmanaged_{}` and stays attached. A matching block adopts it at any time.",
        K::BLOCK
    );
    Diagnostic::warning(
        format!(
            "The imported {} of {vm} will be left alone",
            describe::<K>(device)
        ),
        detail,
    )
}
