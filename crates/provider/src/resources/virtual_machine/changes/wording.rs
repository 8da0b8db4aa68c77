//! A change set in the words of a plan: one warning for each VM.

use std::fmt::Display;

use tfplugin::Diagnostic;

use super::{ChangeSet, Loss};
use crate::framework::Failure;

impl ChangeSet {
    /// Why the update must not be made, if so: each reason with its advice.
    pub fn refusal(&self) -> Option<Failure> {
        let (first, others) = self.refusals.split_first()?;
        let add = |all: Failure, next: &Failure| all.also(next.detail());
        let is_contested = self.refusals.iter().all(Failure::is_contested);
        let all = others
            .iter()
            .fold(first.clone(), add)
            .contested(is_contested);
        // The reasons may be gone by the time of the apply, which must then surprise nobody.
        Some(match self.list(Loss::Stop) {
            Some(costs) => all.also(format!(
                "If nothing stood in its way, the update would do this:\n{costs}"
            )),
            None => all,
        })
    }

    /// What the update of `vm` costs, and what else its user should know.
    pub fn warning(&self, vm: impl Display) -> Option<Diagnostic> {
        let summary = match self.costs().map(|cost| cost.loss).min()? {
            Loss::Data => format!("This plan discards data of {vm}"),
            Loss::PossibleData => format!("This plan may discard data of {vm}"),
            Loss::Address => format!("This plan releases an address of {vm}"),
            Loss::PossibleAddress => format!("This plan may release an address of {vm}"),
            Loss::Snapshot => format!("This plan costs {vm} a snapshot"),
            Loss::Restart => format!("This plan restarts {vm}"),
            Loss::PossibleRestart => format!("This plan may restart {vm}"),
            Loss::Stop => format!("This plan stops {vm}"),
            Loss::Start => format!("This plan starts {vm}"),
            Loss::Move => format!("This plan migrates {vm}"),
            Loss::Device => format!("This plan unplugs a device of {vm}"),
            Loss::Nothing => format!("About the update of {vm}"),
        };
        Some(Diagnostic::warning(summary, self.list(Loss::Nothing)?))
    }

    /// The costs down to `least`, the gravest first.
    fn list(&self, least: Loss) -> Option<String> {
        let mut costs: Vec<_> = self.costs().filter(|cost| cost.loss <= least).collect();
        costs.sort_by_key(|cost| cost.loss);
        let lines: Vec<_> = costs
            .iter()
            .map(|cost| format!("- {}", cost.text))
            .collect();
        if lines.is_empty() {
            None
        } else {
            Some(lines.join("\n"))
        }
    }
}

/// Terraform settles on a replacement at plan, and cannot take it back once it knows the value.
pub fn replacement_for_unknown(subject: impl Display, argument: impl Display) -> Diagnostic {
    Diagnostic::warning(
        format!("This plan replaces {subject}, perhaps for nothing"),
        format!(
            "A value of {argument} is not known yet, as that of a data source with `depends_on` can be. The replacement happens even if the value turns out unchanged. To find out first, apply what it comes from with `-target`."
        ),
    )
}
