//! The table, in Markdown, a line at a time.

use super::Pair;

pub struct Table(());

#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtMost(f64),
    /// The official provider's figure is at least this many times ours.
    Ahead(f64),
}

impl Table {
    pub fn start() -> Self {
        println!("\n| Work | Ours | Official | Official ÷ ours | Target | Met |");
        println!("|---|--:|--:|--:|---|---|");
        Self(())
    }

    pub fn row(&self, work: &str, unit: &str, figures: &Pair<f64>, target: Target) {
        let ratio = figures.official.map(|official| official / figures.ours);
        let (target, is_met) = match target {
            Target::None => (String::new(), None),
            Target::AtMost(most) => (format!("at most {most}{unit}"), Some(figures.ours <= most)),
            Target::Ahead(least) => (format!("at least {least}×"), ratio.map(|r| r >= least)),
        };
        let show = |figure: Option<f64>, unit| {
            figure.map_or_else(String::new, |figure| format!("{}{unit}", rounded(figure)))
        };
        println!(
            "| {work} | {} | {} | {} | {target} | {} |",
            show(Some(figures.ours), unit),
            show(figures.official, unit),
            show(ratio, "×"),
            is_met.map_or("", |is_met| if is_met { "yes" } else { "**no**" }),
        );
    }

    /// A figure that the official provider has no counterpart of.
    pub fn single(&self, work: &str, unit: &str, ours: f64, target: Target) {
        let official = None;
        self.row(work, unit, &Pair { ours, official }, target);
    }
}

fn rounded(figure: f64) -> String {
    let decimals = match figure {
        _ if figure.fract() == 0.0 => 0,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{figure:.decimals$}")
}
