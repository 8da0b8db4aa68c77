//! Which objects a listing asks for.

use std::ops::{Bound, RangeBounds};

use super::{ANY, VISIBLE};
use crate::{Error, Result, UserId, VmState};

const MINE_OR_GROUPS: i32 = -1;
const MINE: i32 = -3;
const PRIMARY_GROUP: i32 = -4;
/// The state filter that keeps VMs that have ended.
const EVEN_DONE: i32 = -2;

/// Narrows a listing on the server. The default is all that the user may see, less ended VMs.
///
/// Clusters, datastores, groups, hosts, marketplaces, users, VDCs and zones take only the default.
///
/// ```
/// use opennebula_client::{PoolFilter, VmState};
///
/// let filter = PoolFilter::default().mine().ids(100..200).state(VmState::Poweroff);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct PoolFilter {
    owner: OwnerFilter,
    /// The first ID, and the one after the last.
    ids: Option<(u64, u64)>,
    state: Option<i32>,
    page: Option<Page>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum OwnerFilter {
    #[default]
    Anyone,
    Me,
    MyGroup,
    MeOrMyGroups,
    User(UserId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Page {
    offset: u32,
    size: u32,
}

impl PoolFilter {
    /// Objects of any owner, which is the default.
    pub fn all(mut self) -> Self {
        self.owner = OwnerFilter::Anyone;
        self
    }

    /// Only the user's own objects.
    pub fn mine(mut self) -> Self {
        self.owner = OwnerFilter::Me;
        self
    }

    /// Only the objects of the user's primary group.
    pub fn group(mut self) -> Self {
        self.owner = OwnerFilter::MyGroup;
        self
    }

    /// Only the objects of the user, or of any of the user's groups.
    pub fn mine_or_groups(mut self) -> Self {
        self.owner = OwnerFilter::MeOrMyGroups;
        self
    }

    /// Only the objects of this user.
    pub fn user(mut self, user: UserId) -> Self {
        self.owner = OwnerFilter::User(user);
        self
    }

    /// Only the objects with IDs in a range, such as `100..` or `7..=9`.
    pub fn ids(mut self, range: impl RangeBounds<u32>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&id) => u64::from(id),
            Bound::Excluded(&id) => u64::from(id) + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&id) => u64::from(id) + 1,
            Bound::Excluded(&id) => u64::from(id),
            Bound::Unbounded => u64::MAX,
        };
        self.ids = Some((start, end));
        self
    }

    /// Only the VMs in this state.
    pub fn state(mut self, state: VmState) -> Self {
        self.state = Some(state.number());
        self
    }

    /// VMs in every state, those that have ended too.
    pub fn including_done(mut self) -> Self {
        self.state = Some(EVEN_DONE);
        self
    }

    /// At most `size` objects, after the first `offset` in the server's order, which is newest
    /// first as shipped. The server cannot page a range of [`ids`](Self::ids).
    pub fn page(mut self, offset: u32, size: u32) -> Self {
        self.page = Some(Page { offset, size });
        self
    }

    /// The owner's parameter, for a call that takes nothing else from a filter.
    pub(crate) fn only_owner(&self) -> Result<i32> {
        if self.ids.is_some() || self.state.is_some() || self.page.is_some() {
            return Err(Error::Invalid(
                "monitoring and accounting can be filtered only by owner".to_owned(),
            ));
        }
        self.owner_flag()
    }

    /// The parameter that says whose objects are meant.
    fn owner_flag(&self) -> Result<i32> {
        Ok(match self.owner {
            OwnerFilter::Anyone => VISIBLE,
            OwnerFilter::Me => MINE,
            OwnerFilter::MyGroup => PRIMARY_GROUP,
            OwnerFilter::MeOrMyGroups => MINE_OR_GROUPS,
            OwnerFilter::User(user) => signed(user.get())?,
        })
    }

    /// The first three parameters of a pool call. The last two are a range of IDs, unless the
    /// last is below -1: then they are an offset and a negated size.
    pub(super) fn params(&self) -> Result<[i32; 3]> {
        let (start, end) = match (self.ids, self.page) {
            (None, None) => (ANY, ANY),
            (Some((start, end)), None) => match i32::try_from(start) {
                Ok(first) if start < end => (first, i32::try_from(end - 1).unwrap_or(ANY)),
                // No ID is in the range.
                _ => (1, 0),
            },
            (None, Some(Page { size: 0, .. })) => {
                return Err(Error::Invalid("a page cannot be of size 0".to_owned()));
            }
            // -1 is an open end, so a page of one is asked for as two.
            (None, Some(Page { offset, size })) => (signed(offset)?, -signed(size.max(2))?),
            (Some(_), Some(_)) => {
                return Err(Error::Invalid(
                    "OpenNebula lists a range of IDs or a page, but not both at once".to_owned(),
                ));
            }
        };
        Ok([self.owner_flag()?, start, end])
    }

    /// The parameter that says which VMs are meant, if the filter has a state.
    pub(super) fn state_flag(&self) -> Option<i32> {
        self.state
    }

    /// How many of the objects in a reply were asked for.
    pub(super) fn limit(&self) -> usize {
        self.page.map_or(usize::MAX, |page| page.size as usize)
    }
}

fn signed(number: u32) -> Result<i32> {
    i32::try_from(number)
        .map_err(|_| Error::Invalid(format!("{number} is too large for OpenNebula")))
}
